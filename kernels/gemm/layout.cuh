// What all of gemm's launches agree on. None of it depends on a parameter.
#pragma once

#include "numbers.cuh"

using Half = HALF; // of the output, and of inputs that are not FP8

// With SwiGLU each group has two matrices in b: the gate's, then the up projection's.
constexpr int MATRICES = SWIGLU ? 2 : 1;

// One scale covers this many channels, of one row of a or of as many rows of b.
constexpr int SCALE_BLOCK = 128;

// a's scales have a line for each block of channels, which starts 16-byte aligned.
DEVICE int scale_pitch(int m) {
    return ceil_div(m, 4) * 4;
}

struct Problem {
    u16 *c;
    const u16 *biases, *residuals;
    const float *a_scales, *b_scales;
    const int *group_starts;
    float *partial_sums; // [splits, m, MATRICES, n rounded up to even]
    const int *ranking;  // of the blocks of channels, those that FP8 would harm most first
    int m, n, k, groups;
    int splits, band_rows;
    int kept_blocks; // the first of the ranking, which stay in 16 bits

    DEVICE int channel_blocks() const {
        return ceil_div(k, SCALE_BLOCK);
    }
};

#define PROBLEM_PARAMETERS                                                                         \
    u16 *c, const u16 *biases, const u16 *residuals, const float *a_scales, const float *b_scales, \
        const int *group_starts, float *partial_sums, const int *ranking, int m, int n, int k,     \
        int groups, int splits, int band_rows, int kept_blocks
#define PROBLEM_ARGUMENTS                                                                          \
    c, biases, residuals, a_scales, b_scales, group_starts, partial_sums, ranking, m, n, k,        \
        groups, splits, band_rows, kept_blocks
