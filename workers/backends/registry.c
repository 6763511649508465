// The hooks of every back end.
#include <stdio.h>
#include <stdlib.h>

#include "workers/backends/backend.h"

extern const Backend cpu_backend, cuda_backend, replay_backend;
static const Backend *const backends[] = {&cpu_backend, &cuda_backend, &replay_backend};

const Backend *backend_for(const BackendTraits *traits) {
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (string_equal(backends[i]->name, traits->name))
            return backends[i];
    fprintf(stderr, "tiletune: bug: the back end \"%s\" has no hooks\n", traits->name);
    abort();
}
