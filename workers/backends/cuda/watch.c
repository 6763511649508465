#include "workers/backends/cuda/watch.h"

#include <dlfcn.h>

#include "workers/backends/cuda/gpu.h"
#include "workers/backends/cuda/library.h"
#include "workers/backends/cuda/mig.h"

enum { CLOCK_SM = 1, CLOCK_MEMORY = 2, NVML_INSUFFICIENT_SIZE = 7 };

// The power cap is how a large GPU normally runs under load, so it is recorded but disturbs
// nothing.
static const struct {
    unsigned long long bit;
    const char *name;
    bool disturbs;
} throttles[] = {{0x4, "power cap", false},
                 {0x8, "hardware slowdown", true},
                 {0x20, "thermal slowdown", true},
                 {0x40, "hardware thermal slowdown", true},
                 {0x80, "power brake", true}};

static struct {
    bool tried;
    void *device;    // NULL if NVML cannot be used
    void *whole_gpu; // a MIG slice has the clocks of the GPU that it is part of
    int (*init)(void);
    int (*device_by_uuid)(const char *uuid, void **device);
    int (*gpu_of_slice)(void *slice, void **gpu);
    int (*clock)(void *device, int which, unsigned *megahertz);
    int (*throttle_reasons)(void *device, unsigned long long *reasons);
    int (*processes)(void *device, unsigned *count, void *descriptions);
    int (*energy)(void *device, unsigned long long *millijoules);
} nvml;

typedef struct {
    unsigned long long throttles;
    unsigned processes; // with this one; 0 if NVML cannot tell
    bool shared;
} Conditions;

static Conditions at_start;

static void load_nvml(void) {
    const Symbol symbols[] = {
        {"nvmlInit_v2", &nvml.init, false},
        {"nvmlDeviceGetHandleByUUID", &nvml.device_by_uuid, false},
        {"nvmlDeviceGetDeviceHandleFromMigDeviceHandle", &nvml.gpu_of_slice, false},
        {"nvmlDeviceGetClockInfo", &nvml.clock, false},
        {"nvmlDeviceGetCurrentClocksThrottleReasons", &nvml.throttle_reasons, false},
        {"nvmlDeviceGetComputeRunningProcesses_v3", &nvml.processes, false},
        {"nvmlDeviceGetTotalEnergyConsumption", &nvml.energy, true}};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    Error ignored;
    nvml.tried = true;
    if (!library || !library_bind(library, symbols, COUNT_OF(symbols), &ignored) ||
        nvml.init() != 0 || nvml.device_by_uuid(gpu.device.uuid, &nvml.device) != 0)
        nvml.device = NULL;
    if (!nvml.device || !string_starts_with(gpu.device.uuid, MIG_PREFIX) ||
        nvml.gpu_of_slice(nvml.device, &nvml.whole_gpu) != 0)
        nvml.whole_gpu = nvml.device;
}

static Conditions read_conditions(void) {
    Conditions conditions = {0};
    if (!nvml.tried)
        load_nvml();
    if (nvml.device) {
        nvml.throttle_reasons(nvml.whole_gpu, &conditions.throttles);
        if (nvml.processes(nvml.device, &conditions.processes, NULL) != NVML_INSUFFICIENT_SIZE)
            conditions.processes = 0;
    }
    // Another process that merely holds a context does no harm, so see whether one is running.
    conditions.shared = conditions.processes != 1 && gpu_is_shared();
    return conditions;
}

void cuda_watch_begin(void) {
    at_start = read_conditions();
}

static void note_clock(json_t *details, const char *key, int which) {
    unsigned megahertz;
    if (nvml.device && nvml.clock(nvml.whole_gpu, which, &megahertz) == 0)
        json_object_set_new(details, key, json_integer(megahertz));
}

Disturbance cuda_watch_end(json_t *details) {
    note_clock(details, "sm_mhz", CLOCK_SM);
    note_clock(details, "memory_mhz", CLOCK_MEMORY);
    Conditions at_end = read_conditions();
    bool shared = at_start.shared || at_end.shared;
    Disturbance disturbance = {shared ? "another process used the GPU" : NULL, shared};
    json_auto_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(throttles); i++) {
        if (!((at_start.throttles | at_end.throttles) & throttles[i].bit))
            continue;
        json_array_append_new(names, json_string(throttles[i].name));
        if (throttles[i].disturbs)
            disturbance.reason = throttles[i].name;
    }
    if (nvml.device)
        json_object_set(details, "throttled", names);
    if (at_end.processes)
        json_object_set_new(details, "foreign_processes", json_integer(at_end.processes - 1));
    return disturbance;
}

bool cuda_read_energy(double *joules, Error *error) {
    unsigned long long millijoules = 0;
    if (!nvml.tried)
        load_nvml();
    const char *lack = !nvml.device
                           ? "NVML (libnvidia-ml.so.1) is missing, or does not know this GPU"
                       : string_starts_with(gpu.device.uuid, MIG_PREFIX)
                           ? "a MIG slice has no energy counter of its own"
                       : !nvml.energy || nvml.energy(nvml.device, &millijoules) != 0
                           ? "NVML has no energy counter for it"
                           : NULL;
    *joules = (double)millijoules / 1e3;
    return !lack || fail(error, ERROR_ENVIRONMENT,
                         "cannot measure energy on %s: %s; tune with --objective time",
                         gpu.device.name, lack);
}
