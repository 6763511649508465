// A linear layer's bias, activation and residual, for two neighbouring outputs at a time. The spec
// defines HALF, ALIGNED_OUTPUT, HAS_BIAS, GELU, GELU_ERF, SWIGLU and HAS_RESIDUAL.
#pragma once

#include "activations.cuh"

// Two neighbours in a row of n elements, from an even column. What lies past its end is left out.
DEVICE float2 load_pair(const u16 *row, int column, int n) {
    if (ALIGNED_OUTPUT)
        return HALF::unpack(column < n ? __ldg((const u32 *)(row + column)) : 0);
    u32 first = column < n ? __ldg(row + column) : 0;
    u32 second = column + 1 < n ? __ldg(row + column + 1) : 0;
    return HALF::unpack(first | second << 16);
}

DEVICE void store_pair(u16 *row, int column, int n, u32 pair) {
    if (ALIGNED_OUTPUT && column < n)
        *(u32 *)(row + column) = pair;
    for (int i = 0; !ALIGNED_OUTPUT && i < 2 && column + i < n; i++)
        row[column + i] = pair >> 16 * i;
}

// Two neighbours in the output, from their sums in each of the group's matrices.
template <class Problem, int MATRICES, class Rescale>
DEVICE u32 finish_pair(const Problem &problem, int group, int row, int column,
                       float2 (&sums)[MATRICES], Rescale rescale) {
#pragma unroll
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        float2 &sum = sums[matrix];
        rescale(sum, matrix);
        if (HAS_BIAS) {
            u64 first = u64(group * MATRICES + matrix) * problem.n;
            float2 bias = load_pair(problem.biases + first, column, problem.n);
            sum = {sum.x + bias.x, sum.y + bias.y};
        }
    }
    float2 value = sums[0], up = sums[MATRICES - 1];
    if (GELU)
        value = {gelu(value.x), gelu(value.y)};
    if (GELU_ERF)
        value = {gelu_erf(value.x), gelu_erf(value.y)};
    if (SWIGLU)
        value = {silu(value.x) * up.x, silu(value.y) * up.y};
    if (HAS_RESIDUAL) {
        float2 residual = load_pair(problem.residuals + u64(row) * problem.n, column, problem.n);
        value = {value.x + residual.x, value.y + residual.y};
    }
    return HALF::pack(value.x, value.y);
}
