#include "runtime/host_code.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "core/base/files.h"
#include "workers/toolchains/host/library.h"

// The file stays open, because the loader would take another of the same path for this one.
void *shared_library_from_memory(const char *name, const Text *binary, Error *error) {
    int file = memfd_create(name, MFD_CLOEXEC);
    AUTO_FREE char *path = string_printf("/proc/self/fd/%d", file);
    bool written = file >= 0 && write_all(file, binary->bytes, binary->length);
    void *handle = written ? dlopen(path, RTLD_NOW) : NULL;
    if (handle)
        return handle;
    if (written)
        error_set(error, ERROR_ENVIRONMENT, "could not load the kernel: %s", dlerror());
    else
        error_from_errno(error, ERROR_ENVIRONMENT, "could not load the kernel");
    close_descriptor_at(&file);
    return NULL;
}

static void *load(const Kernel *kernel, const Device *tuned, const Text *binary, int ordinal,
                  Error *error) {
    (void)tuned, (void)ordinal;
    return shared_library_from_memory(kernel->spec->name, binary, error);
}

static bool launch(void *bound, const Plan *plan, void *const *tensors, void *stream,
                   Error *error) {
    (void)stream, (void)error;
    host_library_set_arguments(bound, plan, tensors);
    return true;
}

const Launcher host_code_launcher = {.load = load, .bind = host_library_bind, .launch = launch};
