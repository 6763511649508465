// Chooses, in every run, the blocks of channels that stay in 16 bits.
#pragma once

#include "numbers.cuh"

// FP8 errs in proportion to a value, so the harm to a block's products is about a's energy there
// times b's, for which the squares of b's scales stand. `kept` only pictures the choice. One block.
extern "C" __global__ __launch_bounds__(1024) void rank_blocks(int *ranking, u8 *kept, float *harms,
                                                               const float *energies,
                                                               const float *b_scales, int blocks,
                                                               int a_squares, int b_squares,
                                                               int kept_blocks) {
    for (int block = threadIdx.x / 32; block < blocks; block += blockDim.x / 32) {
        float of_a = 0, of_b = 0;
        for (int i = lane(); i < a_squares; i += 32)
            of_a += energies[i * blocks + block];
        for (int i = lane(); i < b_squares; i += 32)
            of_b += b_scales[i * blocks + block] * b_scales[i * blocks + block];
        float harm = lanes_sum<32>(of_a) * lanes_sum<32>(of_b);
        if (lane() == 0)
            harms[block] = harm;
    }
    __syncthreads();

    // Compared as bits, so that every block has one rank even among NaNs.
    for (int block = threadIdx.x; block < blocks; block += blockDim.x) {
        u32 own = __float_as_uint(harms[block]);
        int rank = 0;
        for (int other = 0; other < blocks; other++) {
            u32 harm = __float_as_uint(harms[other]);
            rank += harm > own || (harm == own && other < block);
        }
        ranking[rank] = block;
        kept[block] = rank < kept_blocks;
    }
}
