// For references: a matrix product from its definition, with no tensor cores.
#pragma once

#include "plain_numbers.cuh"

// Calls write(row, column, sum) with the sum of a(row, i) * b(column, i) over i. The block is 16 by
// 16 threads, and takes the square of 64 by 64 at its place in the grid. Each 32 terms are added
// in FP32, and those sums in FP64.
template <class A, class B, class Write>
__device__ void plain_product(long long rows, long long columns, long long depth, A a, B b,
                              Write write) {
    constexpr int THREADS = 16, EACH = 4, SIDE = THREADS * EACH, STEP = 32;
    // The padding spreads rows over the banks, and keeps four terms in one load.
    __shared__ __align__(16) float from_a[SIDE][STEP + 4], from_b[SIDE][STEP + 4];
    long long first_row = blockIdx.x * (long long)SIDE, first_column = blockIdx.y * SIDE;
    int x = threadIdx.x, y = threadIdx.y;
    double sums[EACH][EACH] = {};
    for (long long first = 0; first < depth; first += STEP) {
        for (int i = y; i < SIDE; i += THREADS)
            for (int j = x; j < STEP; j += THREADS) {
                bool is_term = first + j < depth;
                long long row = first_row + i, column = first_column + i;
                from_a[i][j] = is_term && row < rows ? float(a(row, first + j)) : 0;
                from_b[i][j] = is_term && column < columns ? float(b(column, first + j)) : 0;
            }
        __syncthreads();
        float parts[EACH][EACH] = {};
#pragma unroll
        for (int step = 0; step < STEP; step++)
            for (int i = 0; i < EACH; i++)
                for (int j = 0; j < EACH; j++)
                    parts[i][j] += from_a[y + i * THREADS][step] * from_b[x + j * THREADS][step];
        for (int i = 0; i < EACH; i++)
            for (int j = 0; j < EACH; j++)
                sums[i][j] += parts[i][j];
        __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < EACH * EACH; i++) {
        long long row = first_row + y + i / EACH * THREADS;
        long long column = first_column + x + i % EACH * THREADS;
        if (row < rows && column < columns)
            write(row, column, sums[i / EACH][i % EACH]);
    }
}

// The reference's logits: x weightsᵀ, under the soft cap if that is above zero.
template <class Number>
__device__ void plain_logits(float *logits, const Number *x, const Number *weights, int rows,
                             int vocabulary, int hidden, double cap) {
    plain_product(
        rows, vocabulary, hidden, [&](long long row, long long i) { return x[row * hidden + i]; },
        [&](long long token, long long i) { return weights[token * hidden + i]; },
        [&](long long row, long long token, double sum) {
            logits[row * vocabulary + token] = cap > 0 ? cap * tanh(sum / cap) : sum;
        });
}
