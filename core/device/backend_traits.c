#include "core/device/backend_traits.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/base/text.h"

const BackendTraits all_backend_traits[] = {
    {.name = "c",
     .python_device = "cpu",
     .device_noun = "CPU",
     .worker_label = "cpu",
     .runs_kernels = true,
     .on_host = true,
     .library = LIBRARY_OF_SOURCE},
    {.name = "cuda",
     .python_device = "cuda",
     .device_noun = "GPU",
     .worker_label = "gpu",
     .runs_kernels = true,
     .has_grid = true,
     .has_architectures = true,
     .has_tensor_maps = true,
     .has_graphs = true,
     .has_energy_counter = true,
     .has_sanitizer = true,
     .times_cold = true,
     .compiler_is_library = true,
     .host_code_needs_nvcc = true,
     .library = LIBRARY_OF_CUBINS},
    {.name = "replay", .device_noun = "recording", .worker_label = "replay"},
    {0},
};

_Static_assert(COUNT_OF(all_backend_traits) <= MOST_BACKENDS + 1, "raise MOST_BACKENDS");

const BackendTraits *backend_traits_find(const char *name, Error *error) {
    FOR_EACH_BACKEND (traits)
        if (string_equal(traits->name, name))
            return traits;
    error_set(error, ERROR_INPUT, "there is no back end \"%s\"", name);
    return NULL;
}

const BackendTraits *backend_traits_named(const char *name) {
    Error error;
    const BackendTraits *traits = backend_traits_find(name, &error);
    if (!traits) {
        fprintf(stderr, "tiletune: bug: %s\n", error.message);
        abort();
    }
    return traits;
}
