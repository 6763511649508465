// From sums to the output: scales, bias, activation and residual, and then the stores.
#pragma once

#include "linear_epilogue.cuh"
#include "schedule.cuh"

DEVICE u32 finish_pair(const Problem &problem, int group, int row, int column,
                       float2 (&sums)[MATRICES]) {
    return finish_pair(problem, group, row, column, sums, [&](float2 &sum, int matrix) {
        if (FP8_INPUTS && !BLOCK_SCALES) {
            float scale =
                __ldg(problem.a_scales) * __ldg(problem.b_scales + group * MATRICES + matrix);
            sum = {sum.x * scale, sum.y * scale};
        }
    });
}

DEVICE float2 *partial_sum(const Problem &problem, int split, int row, int matrix, int column) {
    u64 line = (u64(split) * problem.m + row) * MATRICES + matrix;
    return (float2 *)problem.partial_sums + line * ceil_div(problem.n, 2) + column / 2;
}

// A warp's 16 rows by COLUMNS of the output. A thread has pairs of neighbours, as the matrix
// instructions leave them; its sums are those of each matrix in turn.
template <int COLUMNS> struct Fragment {
    static constexpr int PAIRS = COLUMNS / 4;
    static constexpr int WIDE_PAIRS = PAIRS / 8 * 8; // four lanes store these, 32 columns at a time
    using Sums = u32[2 * PAIRS * MATRICES];

    const Problem &problem;
    const Tile &tile;
    int row, column;

    DEVICE int row_of(int pair) const {
        return row + lane() / 4 + pair % 2 * 8;
    }

    DEVICE int column_of(int pair) const {
        return column + pair / 2 * 8 + lane() % 4 * 2;
    }

    static DEVICE float2 sums_of(const Sums &sums, int matrix, int pair) {
        int first = 2 * (matrix * PAIRS + pair);
        return {__uint_as_float(sums[first]), __uint_as_float(sums[first + 1])};
    }

    // So that the residual comes from memory while the sums are computed.
    DEVICE void prefetch_residual() const {
        int own_row = row + lane() % 16, end = min(column + COLUMNS, problem.n);
        for (int at = column + lane() / 16 * 64; own_row < tile.end_row && at < end; at += 128)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(problem.residuals +
                                                          u64(own_row) * problem.n + at));
    }

    DEVICE void finish(const Sums &sums, u32 (&pairs)[PAIRS]) const {
#pragma unroll
        for (int pair = 0; pair < PAIRS; pair++) {
            float2 own[MATRICES];
#pragma unroll
            for (int matrix = 0; matrix < MATRICES; matrix++)
                own[matrix] = sums_of(sums, matrix, pair);
            pairs[pair] = finish_pair(problem, tile.group, min(row_of(pair), problem.m - 1),
                                      column_of(pair), own);
        }
    }

    DEVICE void store(const u32 (&pairs)[PAIRS]) const {
#pragma unroll
        for (int first = 0; first < WIDE_PAIRS; first += 8)
#pragma unroll
            for (int pair = first; pair < first + 2; pair++) {
                u32 words[] = {pairs[pair], pairs[pair + 2], pairs[pair + 4], pairs[pair + 6]};
                u16 *line = problem.c + u64(row_of(pair)) * problem.n;
                bool is_own = row_of(pair) < tile.end_row;
                if (ALIGNED_OUTPUT) {
                    transpose_in_quads(words);
                    int at = column + first * 4 + lane() % 4 * 8;
                    if (is_own && at < problem.n)
                        *(uint4 *)(line + at) = {words[0], words[1], words[2], words[3]};
                } else if (is_own) {
#pragma unroll
                    for (int i = 0; i < 4; i++)
                        store_pair(line, column_of(pair + 2 * i), problem.n, words[i]);
                }
            }
#pragma unroll
        for (int pair = WIDE_PAIRS; pair < PAIRS; pair++)
            if (row_of(pair) < tile.end_row)
                store_pair(problem.c + u64(row_of(pair)) * problem.n, column_of(pair), problem.n,
                           pairs[pair]);
    }

    DEVICE void store_partial(const Sums &sums) const {
#pragma unroll
        for (int matrix = 0; matrix < MATRICES; matrix++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                float2 *line = partial_sum(problem, tile.split, row_of(half), matrix, column_of(0));
#pragma unroll
                for (int pair = half; pair < PAIRS; pair += 2)
                    if (row_of(half) < tile.end_row && column_of(pair) < problem.n)
                        line[pair / 2 * 4] = sums_of(sums, matrix, pair);
            }
    }
};
