#include "workers/backends/cuda/executable.h"

#include <stdlib.h>

#include "core/base/files.h"
#include "core/device/cubin.h"
#include "core/plan/launch_limits.h"
#include "workers/backends/cuda/gpu.h"
#include "workers/backends/cuda/operands.h"

enum { LARGEST_PORTABLE_CLUSTER = 8 };

typedef struct {
    DriverHandle function;
    DriverLaunch launch;
    DriverLaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES];
    void *arguments[MOST_ARGUMENTS];
} BoundLaunch;

typedef struct {
    DriverTensorMap maps[MOST_TENSORS];
    void *tensors[MOST_TENSORS];
    const Plan *plan;
    const LaunchPlans *planned; // those of one phase
    Text cubin;
    Arena structs;
    DriverHandle module;
    bool borrows_module; // and the cubin
    BoundLaunch launches[MOST_LAUNCHES];
} Executable;

static bool refuse_unless(DriverResult result, const char *doing, Error *error) {
    return driver_check(result, ERROR_INPUT, doing, error);
}

static long long function_attribute(DriverHandle function, int attribute) {
    int value = 0;
    driver.function_attribute(&value, attribute, function);
    return value;
}

static long long device_limit(int attribute) {
    return driver_device_attribute(gpu.device.ordinal, attribute);
}

static bool check_limits(const LaunchPlan *plan, DriverHandle function, Error *error) {
    LaunchLimits limits = {
        .threads = device_limit(DRIVER_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .shared = gpu.device.max_shared,
        .kernel_threads = function_attribute(function, DRIVER_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .registers = function_attribute(function, DRIVER_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = function_attribute(function, DRIVER_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)};
    for (int axis = 0; axis < 3; axis++) {
        limits.block[axis] = device_limit(DRIVER_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis);
        limits.grid[axis] = device_limit(DRIVER_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis);
    }
    return launch_fits(plan, &limits, error);
}

static bool check_arguments(const Launch *launch, DriverHandle function, Error *error) {
    size_t sizes[MOST_ARGUMENTS], count = 0, offset, size;
    if (!driver.function_parameter)
        return true;
    for (; driver.function_parameter(function, count, &offset, &size) == 0; count++)
        if (count < MOST_ARGUMENTS)
            sizes[count] = size;
    return launch_matches_parameters(launch, sizes, count, error);
}

static bool copy_constant(Executable *executable, const char *name, size_t tensor, Error *error) {
    AUTO_FREE char *symbol = cubin_find_variable(&executable->cubin, name, error);
    size_t room, bytes = executable->plan->tensors[tensor].bytes;
    void *address;
    if (!symbol ||
        !refuse_unless(driver.module_variable(&address, &room, executable->module, symbol),
                       "could not find it", error))
        return false;
    return bytes <= room ? gpu_copy(address, executable->tensors[tensor], bytes, error)
                         : fail(error, ERROR_INPUT, "it holds %zu bytes, but \"%s\" has %zu", room,
                                executable->plan->spec->tensor_names[tensor], bytes);
}

bool cuda_copy_constants(void *context, Error *error) {
    Executable *executable = context;
    for (size_t i = 0; i < executable->planned->count; i++) {
        const LaunchPlan *plan = &executable->planned->items[i];
        for (size_t j = 0; j < plan->launch->argument_count; j++) {
            const char *constant = plan->launch->arguments[j].symbol;
            if (constant && !copy_constant(executable, constant, plan->tensors[j], error))
                return fail_within(error, "%s: constant \"%s\"", plan->function, constant);
        }
    }
    return true;
}

static bool bind_launch(Executable *executable, const LaunchPlan *plan, BoundLaunch *bound,
                        Error *error) {
    const Launch *launch = plan->launch;
    AUTO_FREE char *symbol = cubin_find_kernel(&executable->cubin, plan->function, error);
    if (!symbol ||
        !refuse_unless(driver.module_function(&bound->function, executable->module, symbol),
                       "could not load it", error) ||
        !check_limits(plan, bound->function, error) ||
        !check_arguments(launch, bound->function, error))
        return false;

    bound->launch = cuda_launch_config(plan, gpu.stream, bound->attributes);
    int64_t cluster_size = plan->cluster[0] * plan->cluster[1] * plan->cluster[2];
    for (size_t i = 0; i < launch->operand_count; i++)
        bound->arguments[i] =
            cuda_operand(plan, i, executable->tensors, executable->maps, &executable->structs);
    if (cluster_size > LARGEST_PORTABLE_CLUSTER) // if the GPU cannot, the launch will say so
        driver.function_set(bound->function,
                            DRIVER_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    // Two launches may share the function, so its limit only ever rises.
    const int limit = DRIVER_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    return plan->shared <= function_attribute(bound->function, limit) ||
           refuse_unless(driver.function_set(bound->function, limit, (int)plan->shared),
                         "could not reserve shared memory", error);
}

static bool bind_all(Executable *executable, Error *error) {
    const Plan *plan = executable->plan;
    for (size_t i = 0; i < plan->spec->tensor_map_count; i++)
        if (plan->tensor_maps[i].box.rank &&
            !cuda_encode_map(plan, i, executable->tensors, &executable->maps[i], error))
            return fail_within(error, "tensor map \"%s\"", plan->spec->tensor_maps[i].name);
    const LaunchPlans *planned = executable->planned;
    for (size_t i = 0; i < planned->count; i++)
        if (!bind_launch(executable, &planned->items[i], &executable->launches[i], error))
            return fail_within(error, "%s", planned->items[i].function);
    return cuda_copy_constants(executable, error);
}

static Executable *executable_new(const Plan *plan, Phase phase, void *const *tensors) {
    Executable *executable = aligned_alloc(_Alignof(Executable), sizeof *executable);
    if (!executable)
        abort();
    *executable = (Executable){.plan = plan, .planned = &plan->launches[phase]};
    memcpy(executable->tensors, tensors, sizeof executable->tensors);
    return executable;
}

void *cuda_bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                Error *error) {
    Executable *executable = executable_new(plan, phase, tensors);
    if (file_read(binary, "binary", &executable->cubin, error) &&
        refuse_unless(driver.module_load(&executable->module, executable->cubin.bytes),
                      "could not load the binary", error) &&
        bind_all(executable, error))
        return executable;
    cuda_unbind(executable);
    return NULL;
}

void *cuda_bind_beside(void *loaded, const Plan *plan, void *const *tensors, Error *error) {
    const Executable *owner = loaded;
    Executable *executable = executable_new(plan, PHASE_RUN, tensors);
    executable->cubin = owner->cubin;
    executable->module = owner->module;
    executable->borrows_module = true;
    if (bind_all(executable, error))
        return executable;
    cuda_unbind(executable);
    return NULL;
}

void cuda_unbind(void *context) {
    Executable *executable = context;
    if (executable->module && !executable->borrows_module)
        driver.module_unload(executable->module);
    if (!executable->borrows_module)
        text_free(&executable->cubin);
    arena_free(&executable->structs);
    free(executable);
}

bool cuda_enqueue(void *context, Error *error) {
    Executable *executable = context;
    for (size_t i = 0; i < executable->planned->count; i++) {
        BoundLaunch *bound = &executable->launches[i];
        if (launch_has_blocks(&executable->planned->items[i]) &&
            !refuse_unless(driver.launch(&bound->launch, bound->function, bound->arguments, NULL),
                           executable->planned->items[i].function, error))
            return false;
    }
    return true;
}
