#include "core/plan/launch_limits.h"

#include "core/device/cubin.h"

_Static_assert((int)MOST_CUBIN_PARAMETERS >= (int)MOST_ARGUMENTS, "each argument has a size");

// The same on every architecture that CUDA 12 supports.
enum { MOST_THREADS = 1024, WARP = 32, REGISTERS = 65536, REGISTER_UNIT = 256, WARP_UNIT = 4 };
// From Hopper on there are clusters, and a cubin counts the shared memory that the system keeps.
enum { HOPPER = 90, LARGEST_CLUSTER = 16, RESERVED_SHARED = 1024 };

static bool geometry_fits(const LaunchPlan *plan, const LaunchLimits *limits, Error *error) {
    for (int axis = 0; axis < 3; axis++) {
        long long block = plan->block[axis], grid = plan->grid[axis];
        if (block > limits->block[axis])
            return fail(error, ERROR_INPUT, "the block has %lld threads in %c; the GPU allows %lld",
                        block, "xyz"[axis], (long long)limits -> block[axis]);
        if (grid > limits->grid[axis])
            return fail(error, ERROR_INPUT, "the grid has %lld blocks in %c; the GPU allows %lld",
                        grid, "xyz"[axis], (long long)limits -> grid[axis]);
        if (grid % plan->cluster[axis])
            return fail(error, ERROR_INPUT, "the cluster does not divide the grid in %c",
                        "xyz"[axis]);
    }
    return true;
}

bool launch_fits(const LaunchPlan *plan, const LaunchLimits *limits, Error *error) {
    if (!geometry_fits(plan, limits, error))
        return false;
    long long threads = plan->block[0] * plan->block[1] * plan->block[2];
    if (threads > limits->threads)
        return fail(error, ERROR_INPUT, "the block has %lld threads; the GPU allows %lld", threads,
                    (long long)limits->threads);
    if (threads > limits->kernel_threads)
        return fail(
            error, ERROR_INPUT,
            "the block has %lld threads; its %lld registers a thread, or its launch bounds, "
            "allow %lld",
            threads, (long long)limits->registers, (long long)limits->kernel_threads);
    long long shared = plan->shared + limits->static_shared;
    return shared <= limits->shared ||
           fail(error, ERROR_INPUT,
                "the block needs %lld bytes of shared memory; the GPU allows %lld", shared,
                (long long)limits->shared);
}

// The driver would read as many bytes as the function takes, whatever the spec gave.
bool launch_matches_parameters(const Launch *launch, const size_t *sizes, size_t count,
                               Error *error) {
    for (size_t i = 0; i < count && i < launch->operand_count; i++)
        if (launch->operands[i].bytes != sizes[i])
            return fail(error, ERROR_INPUT, "argument %zu takes %zu bytes, but the spec gives %zu",
                        i + 1, sizes[i], launch->operands[i].bytes);
    return count == launch->operand_count ||
           fail(error, ERROR_INPUT, "it takes %zu arguments, but the spec gives %zu", count,
                launch->operand_count);
}

static LaunchLimits limits_of(const CubinKernel *kernel, const Device *device) {
    int64_t units = (kernel->registers * WARP + REGISTER_UNIT - 1) / REGISTER_UNIT;
    int64_t threads =
        units ? REGISTERS / (units * REGISTER_UNIT) / WARP_UNIT * WARP_UNIT * WARP : MOST_THREADS;
    bool counts_reserved = device->capability >= HOPPER && kernel->shared >= RESERVED_SHARED;
    return (LaunchLimits){
        {MOST_THREADS, MOST_THREADS, 64},
        {INT32_MAX, UINT16_MAX, UINT16_MAX},
        MOST_THREADS,
        device->max_shared,
        kernel->launch_bound && kernel->launch_bound < threads ? kernel->launch_bound : threads,
        kernel->registers,
        kernel->shared - (counts_reserved ? RESERVED_SHARED : 0)};
}

static bool fits_cubin(const LaunchPlan *plan, const Text *cubin, const Device *device,
                       json_t *warnings, Error *error) {
    AUTO_FREE char *symbol = cubin_find_kernel(cubin, plan->function, error);
    if (!symbol)
        return false;
    CubinKernel kernel = cubin_describe_kernel(cubin, symbol);
    LaunchLimits limits = limits_of(&kernel, device);
    if (!launch_fits(plan, &limits, error))
        return false;
    double blocks = (double)plan->cluster[0] * (double)(plan->cluster[1] * plan->cluster[2]);
    int most = device->capability >= HOPPER ? LARGEST_CLUSTER : 1;
    if (blocks > most)
        return fail(error, ERROR_INPUT, "the cluster has %.0f blocks; the GPU allows %d", blocks,
                    most);
    Error mismatch;
    if (!launch_matches_parameters(plan->launch, kernel.parameter_bytes, kernel.parameter_count,
                                   &mismatch))
        json_add_note(warnings, "warning: %s: %s", plan->function, mismatch.message);
    return true;
}

bool plan_fits_cubin(const Plan *plan, const Text *cubin, const Device *device, json_t *warnings,
                     Error *error) {
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (size_t i = 0; i < plan->launches[phase].count; i++)
            if (!fits_cubin(&plan->launches[phase].items[i], cubin, device, warnings, error))
                return fail_within(error, "%s", plan->launches[phase].items[i].function);
    return true;
}
