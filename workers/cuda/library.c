#include "workers/cuda/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

char *library_file(void *library) {
    struct link_map *map = NULL;
    char *path = dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? realpath(map->l_name, NULL) : NULL;
    return path ? path : string_copy("");
}

bool library_bind(void *library, const Symbol *symbols, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        memcpy(symbols[i].slot, &function, sizeof function);
        if (!function && !symbols[i].optional) {
            AUTO_FREE char *file = library_file(library);
            return fail(error, ERROR_ENVIRONMENT, "\"%s\" lacks %s; CUDA 12 or later is needed",
                        file, symbols[i].name);
        }
    }
    return true;
}
