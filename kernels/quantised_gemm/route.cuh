// Set-up with weights=tuned: ranks the runs of channels by the harm that quantising would do them,
// and quantises w in that order. A run is a block of 128 channels, or a single one.
#pragma once

#include "../pack_weights/packing.h"
#include "config.cuh"

constexpr int RUN = ROUTED_CHANNELS ? 1 : STEP_CHANNELS, SETUP_THREADS = 256;

// A weight's error grows with the weights around it, and reaches the output times its activation.
// The key is the harm's bits, negated so that the worst sorts first. A block for each run.
extern "C" __global__
__launch_bounds__(SETUP_THREADS) void measure_harm(int *keys, const u16 *w,
                                                   const float *channel_energy, int rows, int k) {
    __shared__ float parts[SETUP_THREADS / 32];
    int first = blockIdx.x * RUN, end = min(first + RUN, k), channel = first + threadIdx.x % RUN;
    float squares = 0;
    for (int row = threadIdx.x / RUN; channel < end && row < rows; row += SETUP_THREADS / RUN) {
        float weight = Half::unpack(w[i64(row) * k + channel]).x;
        squares += weight * weight;
    }
    squares = lanes_sum<32>(squares);
    if (lane() == 0)
        parts[threadIdx.x / 32] = squares;
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    float of_w = 0, of_a = 0;
    for (float part : parts)
        of_w += part;
    for (channel = first; channel < end; channel++)
        of_a += channel_energy[channel];
    keys[blockIdx.x] = -__float_as_int(fabsf(of_w * of_a / (end - first)));
}

extern "C" __global__ void rank_runs(int *ranking, const int *keys, int runs) {
    if (int run = blockIdx.x * blockDim.x + threadIdx.x; run < runs)
        ranking[sorted_place(keys, runs, run)] = run;
}

// One of packing's two passes. A matrix for each y.
template <class Weights>
DEVICE void pack_ranked(u8 *b, const u16 *w, const int *ranking, int n, int k, int first_step,
                        int steps, int packs_codes) {
    constexpr Format format = Weights::format();
    int blocks = steps * STEP_CHANNELS / format.channels;
    Packing job = {
        b + blockIdx.y * ceil_div(n, STRIP_OUTPUTS) * strip_bytes(format, blocks),
        format,
        blocks,
        Half::IS_BF16,
        {DENSE, F32, w + i64(blockIdx.y) * n * k, nullptr, nullptr, nullptr, n, k, 0},
        nullptr,
        ranking,
        first_step * STEP_CHANNELS,
        RUN,
    };
    i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x;
    packs_codes ? pack_word(&job, index) : pack_group(&job, index);
}

// The kept weights have z = 1.
extern "C" __global__ void quantise_ranked(u8 *b, u8 *b_kept, const u16 *w, const int *ranking,
                                           int n, int k, int steps, int kept_steps,
                                           int packs_codes) {
    if (blockIdx.z == 0 && steps > 0)
        pack_ranked<Narrow>(b, w, ranking, n, k, kept_steps, steps, packs_codes);
    if (blockIdx.z == 1 && kept_steps > 0)
        pack_ranked<Kept>(b_kept, w, ranking, n, k, 0, kept_steps, packs_codes);
}
