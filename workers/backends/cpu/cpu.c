// Runs C kernels in the runner's own process.
#include "workers/backends/cpu/cpu.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/files.h"
#include "workers/common/shared_library.h"

// Timing is disturbed if the runner spent this share of it waiting for a core.
static const double MOST_WAITING = 0.1;
enum { CACHE_LINE = 64, ASSUMED_CACHE = 32 << 20 };

typedef struct {
    void *library;
    void (*entry)(void **arguments);
    void *arguments[MOST_LAUNCHES * MOST_ARGUMENTS];
} Executable;

static struct { double began, waited; } watch;

static bool find_devices(json_t *devices, Error *error) {
    Device device = {0};
    return cpu_describe_toolchain(&device, error) &&
           json_array_append_new(devices, device_to_json(&device)) == 0;
}

static void unbind(void *context) {
    Executable *executable = context;
    shared_library_close(executable->library);
    free(executable);
}

static void *bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                  Error *error) {
    AUTO_FREE char *entry = string_printf(CPU_ENTRY_PREFIX "%s", phase_keys[phase]);
    Executable *executable = allocate(1, sizeof *executable);
    executable->library = shared_library_open(binary, error);
    if (!executable->library ||
        !shared_library_find(executable->library, entry, &executable->entry, error)) {
        unbind(executable);
        return NULL;
    }
    cpu_list_arguments(&plan->launches[phase], tensors, executable->arguments);
    return executable;
}

static bool call_entry(void *context, Error *error) {
    (void)error;
    Executable *executable = context;
    executable->entry(executable->arguments);
    return true;
}

static size_t cache_bytes(void) {
    long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
    return (size_t)(bytes > 0 ? bytes : ASSUMED_CACHE);
}

static void flush_caches(void) {
    static volatile char *sweep;
    size_t bytes = 2 * cache_bytes();
    if (!sweep)
        sweep = allocate(bytes, 1);
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        sweep[i]++;
}

static bool run(Work *work, TimingMode mode, double *ms, Error *error) {
    if (mode.cold)
        flush_caches();
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    bool ran = work->loader->enqueue(work->executable, error);
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (ms)
        *ms = 1e3 * (double)(end.tv_sec - start.tv_sec) +
              1e-6 * (double)(end.tv_nsec - start.tv_nsec);
    return ran;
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

static Disturbance watch_end(json_t *details) {
    double share = (seconds_waited() - watch.waited) / (clock_now() - watch.began);
    json_object_set_new(details, "waiting_share", json_number_or_null(round(1e3 * share) / 1e3));
    bool shared = share > MOST_WAITING;
    return (Disturbance){shared ? "other processes took the core" : NULL, shared};
}

const Backend cpu_backend = {
    .name = "c",
    .burst_seconds = 0.03,
    .describe_toolchain = cpu_describe_toolchain,
    .find_devices = find_devices,
    .compile = cpu_compile,
    .cache_bytes = cache_bytes,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .seal = cpu_seal,
    .set = cpu_set,
    .copy = cpu_copy,
    .fill = cpu_fill,
    .move = cpu_move,
    .convert = cpu_convert,
    .checksum = cpu_checksum,
    .compare = cpu_compare,
    .native = {.bind = bind, .enqueue = call_entry, .unbind = unbind},
    .run = run,
    .watch_begin = watch_begin,
    .watch_end = watch_end,
};
