// Calls the shared library that a C kernel was tuned as.
#include <pthread.h>
#include <stdlib.h>

#include "runtime/host_code.h"
#include "workers/backends/cpu/cpu.h"
#include "workers/common/shared_library.h"

typedef struct {
    void (*entries[PHASE_COUNT])(void **arguments);
    pthread_mutex_t lock; // for the kernel's static variables
} Library;

typedef struct {
    Library *library;
    Phase phase;
} Bound;

static bool describe(int ordinal, Device *device, Error *error) {
    (void)ordinal, (void)error;
    cpu_describe_processor(device);
    return true;
}

static void *load(const Kernel *kernel, const Device *tuned, const Text *binary, int ordinal,
                  Error *error) {
    (void)tuned, (void)ordinal;
    void *handle = shared_library_from_memory(kernel->spec->name, binary, error);
    if (!handle)
        return NULL;
    Library *library = allocate(1, sizeof *library);
    pthread_mutex_init(&library->lock, NULL);
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        AUTO_FREE char *entry = string_printf(CPU_ENTRY_PREFIX "%s", phase_keys[phase]);
        if (!shared_library_find(handle, entry, &library->entries[phase], error)) {
            free(library);
            return NULL;
        }
    }
    return library;
}

static void *upload(const void *values, size_t bytes, int ordinal, Error *error) {
    (void)ordinal;
    void *copy = aligned_alloc(256, (bytes + 255) / 256 * 256);
    if (!copy)
        error_set(error, ERROR_ENVIRONMENT, "there is no memory for a table");
    return copy ? memcpy(copy, values, bytes) : NULL;
}

static void *bind_library(void *loaded, const Plan *plan, Phase phase, Error *error) {
    (void)plan, (void)error;
    Bound *bound = allocate(1, sizeof *bound);
    *bound = (Bound){loaded, phase};
    return bound;
}

static bool launch(void *context, const Plan *plan, void *const *tensors, void *stream,
                   Error *error) {
    (void)stream, (void)error;
    const Bound *bound = context;
    Library *library = bound->library;
    void *arguments[MOST_LAUNCHES * MOST_ARGUMENTS];
    cpu_list_arguments(&plan->launches[bound->phase], tensors, arguments);
    pthread_mutex_lock(&library->lock);
    library->entries[bound->phase](arguments);
    pthread_mutex_unlock(&library->lock);
    return true;
}

const Launcher cpu_launcher = {64, describe, load, upload, bind_library, launch};
