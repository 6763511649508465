// The `guarded` layout's last word. Samples can miss the few rows that err most, so this sums the
// estimates of all rows, and lists the stripes that a second launch must compute again in 16 bits.
#pragma once

#include "estimate.cuh"

constexpr int REVIEW_THREADS = 1024;

// In a fixed order, so that the same inputs give the same routes.
DEVICE float block_sum(float value) {
    __shared__ float of_warp[REVIEW_THREADS / 32];
    value = lanes_sum<32>(value);
    __syncthreads(); // an earlier call may still be reading
    if (lane() == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return lanes_sum<32>(of_warp[lane()]);
}

// One block for each row of the batch, which has `stripes` over all its heads. `allowed` is a
// squared relative error. A thread reads only those of `stripe_errors` that it wrote.
extern "C" __global__ __launch_bounds__(REVIEW_THREADS) void review(int *redone, u32 *routes,
                                                                    float *stripe_errors,
                                                                    const Report *reports,
                                                                    int stripes, int kv_length,
                                                                    float allowed) {
    int first = blockIdx.x * stripes + threadIdx.x, end = (blockIdx.x + 1) * stripes;
    float squared_error = 0, power = 0;
    for (int stripe = first; stripe < end; stripe += REVIEW_THREADS) {
        Report total = {};
#pragma unroll
        for (int i = 0; i < STRIPE_REPORTS; i++) {
            Report own = reports[u64(stripe) * STRIPE_REPORTS + i];
            total = {total.squared_error + own.squared_error, total.power + own.power};
        }
        float error = fminf(total.squared_error, 1e30f); // this also replaces a NaN
        stripe_errors[stripe] = error;
        squared_error += error;
        // An output's own error must not raise its budget.
        float norm = total.power < 1e30f ? fmaxf(sqrtf(total.power) - sqrtf(error), 0) : 0;
        power += norm * norm;
    }
    float budget = allowed * block_sum(power);
    if (block_sum(squared_error) <= budget)
        return;

    // The largest error that a stripe may keep, bit by bit: positive floats are ordered as
    // integers.
    u32 most = 0;
#pragma unroll 1
    for (int bit = 30; bit >= 19; bit--) {
        float kept = 0;
        for (int stripe = first; stripe < end; stripe += REVIEW_THREADS)
            kept += __float_as_uint(stripe_errors[stripe]) <= (most | 1U << bit)
                        ? stripe_errors[stripe]
                        : 0;
        most |= u32(block_sum(kept) <= budget) << bit;
    }
    int words = route_words(kv_length, 1);
    for (int stripe = first; stripe < end; stripe += REVIEW_THREADS) {
        if (__float_as_uint(stripe_errors[stripe]) <= most)
            continue;
        redone[1 + atomicAdd(redone, 1)] = stripe;
        for (int word = 0; word < words; word++)
            routes[u64(stripe) * words + word] = ~0U;
    }
}
