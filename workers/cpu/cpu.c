// Runs C kernels in the runner's own process.
#include "workers/cpu/cpu.h"

#include <dlfcn.h>
#include <fenv.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/files.h"

// Timing is disturbed if the runner spent this share of it waiting for a core.
static const double MOST_WAITING = 0.1;
enum { CACHE_LINE = 64, ASSUMED_CACHE = 32 << 20 };

struct Executable {
    void *library;
    void (*entry)(void **arguments);
    void *arguments[MOST_LAUNCHES * MOST_ARGUMENTS];
};

static struct { double began, waited; } watch;

static bool find_devices(json_t *devices, Error *error) {
    Device device = {0};
    return cpu_describe_toolchain(&device, error) &&
           json_array_append_new(devices, device_to_json(&device)) == 0;
}

static void unbind(Executable *executable) {
    // OpenMP's threads outlive a kernel, and would crash if their library went with it.
    for (const char *const *name = NAMES("libgomp.so.1", "libomp.so.5", "libomp.so"); *name; name++)
        dlopen(*name, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    if (executable->library)
        dlclose(executable->library);
    fesetenv(FE_DFL_ENV); // -ffast-math, for one, changes it for the whole thread
    free(executable);
}

static Executable *bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                        Error *error) {
    AUTO_FREE char *entry = string_printf(CPU_ENTRY_PREFIX "%s", phase_keys[phase]);
    Executable *executable = allocate(1, sizeof *executable);
    executable->library = dlopen(binary, RTLD_NOW | RTLD_LOCAL);
    if (executable->library)
        *(void **)&executable->entry = dlsym(executable->library, entry);
    if (!executable->entry) {
        const char *cause = dlerror();
        cause += string_starts_with(cause, binary) ? strlen(binary) + strlen(": ") : 0;
        error_set(error, ERROR_INPUT, "could not load the binary: %s", cause);
        unbind(executable);
        return NULL;
    }
    void **next = executable->arguments;
    for (size_t i = 0; i < plan->launches[phase].count; i++) {
        const LaunchPlan *planned = &plan->launches[phase].items[i];
        for (size_t j = 0; j < planned->launch->argument_count; j++) {
            const Argument *argument = &planned->launch->arguments[j];
            *next++ = argument->kind == ARGUMENT_SCALAR ? (void *)&planned->scalars[j]
                                                        : tensors[planned->tensors[j]];
        }
    }
    return executable;
}

static void flush_caches(void) {
    static volatile char *sweep;
    long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    size_t bytes = 2 * (size_t)(cache > 0 ? cache : ASSUMED_CACHE);
    if (!sweep)
        sweep = allocate(bytes, 1);
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        sweep[i]++;
}

static bool run(Executable *executable, TimingMode mode, double *ms, Error *error) {
    (void)error;
    if (mode.cold)
        flush_caches();
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    executable->entry(executable->arguments);
    clock_gettime(CLOCK_MONOTONIC, &end);
    *ms = 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
    return true;
}

// Seconds that this thread has been ready to run while the scheduler ran another.
static double seconds_waited(void) {
    AUTO_TEXT Text statistics = {0};
    Error ignored;
    file_read("/proc/thread-self/schedstat", "", &statistics, &ignored);
    const char *second_field = strchr(text_string(&statistics), ' ');
    return second_field ? 1e-9 * strtod(second_field, NULL) : 0;
}

static void watch_begin(void) {
    watch.began = clock_now();
    watch.waited = seconds_waited();
}

static const char *watch_end(json_t *details) {
    double share = (seconds_waited() - watch.waited) / (clock_now() - watch.began);
    json_object_set_new(details, "waiting_share", json_number_or_null(round(1e3 * share) / 1e3));
    return share > MOST_WAITING ? "other processes took the core" : NULL;
}

const Backend cpu_backend = {
    .on_host = true,
    .burst_seconds = 0.03,
    .describe_toolchain = cpu_describe_toolchain,
    .find_devices = find_devices,
    .compile = cpu_compile,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .seal = cpu_seal,
    .set = cpu_set,
    .copy = cpu_copy,
    .fill = cpu_fill,
    .checksum = cpu_checksum,
    .compare = cpu_compare,
    .bind = bind,
    .unbind = unbind,
    .run = run,
    .watch_begin = watch_begin,
    .watch_end = watch_end,
};
