#include "workers/common/shared_library.h"

#include <dlfcn.h>
#include <fenv.h>
#include <link.h>
#include <string.h>

#include "core/base/files.h"

void *shared_library_open(const char *binary, Error *error) {
    void *library = dlopen(binary, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *cause = dlerror();
        cause += string_starts_with(cause, binary) ? strlen(binary) + strlen(": ") : 0;
        error_set(error, ERROR_INPUT, "could not load the binary: %s", cause);
    }
    return library;
}

bool shared_library_find(void *library, const char *name, void *slot, Error *error) {
    struct link_map *own = NULL, *holder = NULL;
    Dl_info unused;
    void *function = dlsym(library, name);
    // dlsym also looks in what the library depends on, where "read" and "exp" would be found.
    if (function &&
        (dlinfo(library, RTLD_DI_LINKMAP, &own) != 0 ||
         !dladdr1(function, &unused, (void **)&holder, RTLD_DL_LINKMAP) || own != holder))
        function = NULL;
    memcpy(slot, &function, sizeof function);
    return function || fail(error, ERROR_INPUT, "the binary exports no function \"%s\"", name);
}

// The libraries that a candidate depends on stay: OpenMP's threads would crash if theirs went, and
// cuBLAS is slow to load.
static void keep_dependencies(void *library) {
    struct link_map *own = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &own) != 0)
        return;
    AUTO_FREE char *folder = path_folder(own->l_name);
    for (const struct link_map *later = own->l_next; later; later = later->l_next) {
        AUTO_FREE char *its_folder = path_folder(later->l_name);
        if (!string_equal(folder, its_folder))
            dlopen(later->l_name, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    }
}

void shared_library_close(void *library) {
    if (!library)
        return;
    keep_dependencies(library);
    dlclose(library);
    fesetenv(FE_DFL_ENV); // -ffast-math, for one, changes it for the whole thread
}
