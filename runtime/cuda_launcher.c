// Queues a CUDA kernel on the caller's stream, in the primary context, which is PyTorch's too. A
// launch neither allocates nor waits, so a graph can capture it.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/device/cubin.h"
#include "export/c/device_variables.h"
#include "runtime/launcher.h"
#include "workers/backends/cuda/library.h"
#include "workers/backends/cuda/operands.h"

enum { EVENT_DISABLE_TIMING = 2, EVENT_EXTERNAL = 1, LARGEST_PORTABLE_CLUSTER = 8 };

// What the tuner itself does not ask of the driver.
static struct {
    DriverResult (*context_get)(DriverHandle *);
    DriverResult (*upload)(void *, const void *, size_t);
    DriverResult (*copy)(void *, const void *, size_t, DriverHandle);
    DriverResult (*capture_info)(DriverHandle, int *, uint64_t *, void *, void *, size_t *);
    DriverResult (*event_wait)(DriverHandle, DriverHandle, unsigned);
    DriverResult (*event_record)(DriverHandle, DriverHandle, unsigned);
} extra;

typedef struct {
    DriverHandle context, handle;
    Text cubin;
    bool has_variables;
    // A module has one copy of its constants and variables, so the calls that write them take
    // turns.
    pthread_mutex_t lock;
    DriverHandle finished; // an event after the last such call
    DriverHandle captured; // the same within the graph that `capture` names
    uint64_t capture;
} Module;

typedef struct {
    Module *module;
    Phase phase;
    bool takes_turns;
    DriverHandle functions[MOST_LAUNCHES];
    void *constants[MOST_LAUNCHES][MOST_ARGUMENTS];
} Bound;

static bool check(DriverResult result, const char *doing, Error *error) {
    return driver_check(result, ERROR_ENVIRONMENT, doing, error);
}

static bool load_driver(Error *error) {
    const Symbol symbols[] = {{"cuCtxGetCurrent", &extra.context_get, false},
                              {"cuMemcpyHtoD_v2", &extra.upload, false},
                              {"cuMemcpyDtoDAsync_v2", &extra.copy, false},
                              {"cuStreamGetCaptureInfo_v2", &extra.capture_info, false},
                              {"cuStreamWaitEvent", &extra.event_wait, false},
                              {"cuEventRecordWithFlags", &extra.event_record, false}};
    return extra.event_record ||
           (driver_load(error) &&
            library_bind(dlopen("libcuda.so.1", RTLD_NOW), symbols, COUNT_OF(symbols), error));
}

static bool describe(int ordinal, Device *device, Error *error) {
    int gpu = 0;
    if (!load_driver(error) || !check(driver.device_get(&gpu, ordinal), "no such GPU", error))
        return false;
    device->capability =
        10 * driver_device_attribute(ordinal, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        driver_device_attribute(ordinal, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->sm_count =
        driver_device_attribute(ordinal, DRIVER_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    device->max_shared =
        driver_device_attribute(ordinal, DRIVER_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    return check(driver.device_name(device->name, sizeof device->name, gpu),
                 "could not name the GPU", error);
}

// The tensors' GPU need not be the thread's current one.
typedef struct {
    DriverHandle own, previous;
} Visit;

static Visit enter(DriverHandle context) {
    Visit visit = {context, NULL};
    extra.context_get(&visit.previous);
    if (visit.previous != context)
        driver.context_set(context);
    return visit;
}

static void leave(const Visit *visit) {
    if (visit->previous != visit->own)
        driver.context_set(visit->previous);
}

#define AUTO_LEAVE __attribute__((cleanup(leave)))

static bool find_context(int ordinal, DriverHandle *context, Error *error) {
    int gpu = 0;
    driver.device_get(&gpu, ordinal);
    return check(driver.context_retain(context, gpu), "could not open the GPU", error);
}

static bool open_module(Module *module, Error *error) {
    AUTO_LEAVE Visit visit = enter(module->context);
    return check(driver.module_load(&module->handle, module->cubin.bytes),
                 "could not load the binary", error) &&
           check(driver.event_create(&module->finished, EVENT_DISABLE_TIMING),
                 "could not make an event", error) &&
           check(driver.event_create(&module->captured, EVENT_DISABLE_TIMING),
                 "could not make an event", error);
}

static void *load(const Kernel *kernel, const Device *tuned, const Text *binary, int ordinal,
                  Error *error) {
    int version = 0, needed = device_least_cuda_version(tuned);
    driver.version(&version);
    if (version < needed) {
        error_set(error, ERROR_ENVIRONMENT,
                  "it was compiled by %s, which needs a driver for CUDA %d; update the driver, or "
                  "tune again here",
                  tuned->compiler, needed / 1000);
        return NULL;
    }
    Module *module = allocate(1, sizeof *module);
    text_append(&module->cubin, binary->bytes, binary->length);
    module->has_variables = has_device_variables(kernel->selection.package, binary);
    module->capture = UINT64_MAX;
    pthread_mutex_init(&module->lock, NULL);
    if (find_context(ordinal, &module->context, error) && open_module(module, error))
        return module;
    text_free(&module->cubin);
    free(module);
    return NULL;
}

static void *upload(const void *values, size_t bytes, int ordinal, Error *error) {
    static const char doing[] = "could not upload a table, which a first call must do before a "
                                "graph is captured";
    DriverHandle context;
    void *address = NULL;
    if (!find_context(ordinal, &context, error))
        return NULL;
    AUTO_LEAVE Visit visit = enter(context);
    bool done = check(driver.allocate(&address, bytes), doing, error) &&
                check(extra.upload(address, values, bytes), doing, error) &&
                check(driver.stream_wait(NULL), doing, error); // other streams would not wait
    return done ? address : NULL;
}

static bool bind_function(const Module *module, const LaunchPlan *planned, DriverHandle *function,
                          Error *error) {
    AUTO_FREE char *symbol = cubin_find_kernel(&module->cubin, planned->function, error);
    if (!symbol || !check(driver.module_function(function, module->handle, symbol),
                          "could not load it", error))
        return false;
    if (planned->cluster[0] * planned->cluster[1] * planned->cluster[2] > LARGEST_PORTABLE_CLUSTER)
        driver.function_set(*function, DRIVER_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    // Calls of other shapes share the function, so its limit only ever rises.
    const int attribute = DRIVER_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int limit = 0;
    driver.function_attribute(&limit, attribute, *function);
    return planned->shared <= limit ||
           check(driver.function_set(*function, attribute, (int)planned->shared),
                 "could not reserve shared memory", error);
}

static bool bind_constant(const Module *module, const char *name, size_t bytes, void **address,
                          Error *error) {
    AUTO_FREE char *symbol = cubin_find_variable(&module->cubin, name, error);
    size_t room = 0;
    return symbol &&
           check(driver.module_variable(address, &room, module->handle, symbol), name, error) &&
           (bytes <= room ||
            fail(error, ERROR_INPUT, "the constant \"%s\" holds %zu bytes, not %zu", name, room,
                 bytes));
}

static bool bind_launch(Bound *bound, const Plan *plan, size_t index, Error *error) {
    const LaunchPlan *planned = &plan->launches[bound->phase].items[index];
    for (size_t i = 0; i < planned->launch->argument_count; i++) {
        const char *constant = planned->launch->arguments[i].symbol;
        bound->takes_turns |= constant != NULL;
        if (constant &&
            !bind_constant(bound->module, constant, plan->tensors[planned->tensors[i]].bytes,
                           &bound->constants[index][i], error))
            return false;
    }
    return bind_function(bound->module, planned, &bound->functions[index], error);
}

static void *bind_module(void *loaded, const Plan *plan, Phase phase, Error *error) {
    Bound *bound = allocate(1, sizeof *bound);
    bound->module = loaded;
    bound->phase = phase;
    bound->takes_turns = bound->module->has_variables;
    AUTO_LEAVE Visit visit = enter(bound->module->context);
    for (size_t i = 0; i < plan->launches[bound->phase].count; i++) {
        if (!bind_launch(bound, plan, i, error)) {
            error_prefix(error, "%s", plan->launches[bound->phase].items[i].function);
            free(bound);
            return NULL;
        }
    }
    return bound;
}

static bool queue_launch(const LaunchPlan *planned, DriverHandle function, void *const *tensors,
                         DriverTensorMap *maps, void *stream, Error *error) {
    if (!launch_has_blocks(planned))
        return true;
    AUTO_ARENA Arena structs = {0};
    void *arguments[MOST_ARGUMENTS];
    for (size_t i = 0; i < planned->launch->operand_count; i++)
        arguments[i] = cuda_operand(planned, i, tensors, maps, &structs);
    DriverLaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES];
    DriverLaunch launch = cuda_launch_config(planned, stream, attributes);
    return check(driver.launch(&launch, function, arguments, NULL), planned->function, error);
}

static bool copy_constants(const Bound *bound, const Plan *plan, void *const *tensors, void *stream,
                           Error *error) {
    const LaunchPlans *launches = &plan->launches[bound->phase];
    for (size_t i = 0; i < launches->count; i++) {
        for (size_t j = 0; j < launches->items[i].launch->argument_count; j++) {
            size_t tensor = launches->items[i].tensors[j];
            if (bound->constants[i][j] && plan->tensors[tensor].bytes &&
                !check(extra.copy(bound->constants[i][j], tensors[tensor],
                                  plan->tensors[tensor].bytes, stream),
                       "could not copy a constant", error))
                return false;
        }
    }
    return true;
}

static bool queue(const Bound *bound, const Plan *plan, void *const *tensors, void *stream,
                  Error *error) {
    DriverTensorMap maps[MOST_TENSORS];
    for (size_t i = 0; i < plan->spec->tensor_map_count; i++)
        if (plan->tensor_maps[i].box.rank && !cuda_encode_map(plan, i, tensors, &maps[i], error))
            return fail_within(error, "tensor map \"%s\"", plan->spec->tensor_maps[i].name);
    if (bound->takes_turns && !copy_constants(bound, plan, tensors, stream, error))
        return false;
    for (size_t i = 0; i < plan->launches[bound->phase].count; i++)
        if (!queue_launch(&plan->launches[bound->phase].items[i], bound->functions[i], tensors,
                          maps, stream, error))
            return false;
    return true;
}

// In a graph, external events order each replay among other calls, and a plain one orders the
// graph's own branches.
static bool queue_in_turn(const Bound *bound, const Plan *plan, void *const *tensors, void *stream,
                          Error *error) {
    Module *module = bound->module;
    int capturing = 0;
    uint64_t capture = 0;
    DriverResult result = extra.capture_info(stream, &capturing, &capture, NULL, NULL, NULL);
    const unsigned flags = capturing ? EVENT_EXTERNAL : 0;
    if (!result && capturing && capture == module->capture)
        result = extra.event_wait(stream, module->captured, 0);
    if (!result)
        result = extra.event_wait(stream, module->finished, flags);
    if (!check(result, "could not wait for the last call", error))
        return false;
    bool queued = queue(bound, plan, tensors, stream, error); // if it fails, a part may still run
    result = extra.event_record(module->finished, stream, flags);
    if (!result && capturing) {
        result = extra.event_record(module->captured, stream, 0);
        module->capture = capture;
    }
    return queued && check(result, "could not record an event", error);
}

static bool launch(void *context, const Plan *plan, void *const *tensors, void *stream,
                   Error *error) {
    const Bound *bound = context;
    AUTO_LEAVE Visit visit = enter(bound->module->context);
    if (!bound->takes_turns)
        return queue(bound, plan, tensors, stream, error);
    pthread_mutex_lock(&bound->module->lock);
    bool queued = queue_in_turn(bound, plan, tensors, stream, error);
    pthread_mutex_unlock(&bound->module->lock);
    return queued;
}

const Launcher cuda_launcher = {256, describe, load, upload, bind_module, launch};
