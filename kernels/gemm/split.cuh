// Ends a split sum. The parts are added in a fixed order, so every run gives the same bits.
#pragma once

#include "epilogue.cuh"

constexpr int MOST_SPLITS = 8;

// A thread for each pair of neighbours in the output.
extern "C" __global__ __launch_bounds__(256) void add_splits(PROBLEM_PARAMETERS) {
    Problem problem = {PROBLEM_ARGUMENTS};
    u32 pair = blockIdx.x * blockDim.x + threadIdx.x, row_pairs = ceil_div(n, 2);
    int row = pair / row_pairs, column = pair % row_pairs * 2;
    if (row >= m)
        return;
    float2 sums[MATRICES] = {};
#pragma unroll
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        float2 parts[MOST_SPLITS] = {}; // so that all the loads are in flight together
#pragma unroll
        for (int split = 0; split < MOST_SPLITS; split++)
            if (split < splits)
                parts[split] = __ldg(partial_sum(problem, split, row, matrix, column));
        for (float2 part : parts)
            sums[matrix] = {sums[matrix].x + part.x, sums[matrix].y + part.y};
    }
    store_pair(c + u64(row) * n, column, n, finish_pair(problem, 0, row, column, sums));
}
