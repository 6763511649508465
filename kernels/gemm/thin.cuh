// The path for at most 16 rows of a, where the time is that of reading b. Many small blocks share
// an SM, and their warps load b straight into registers, 16 bytes a lane.
//
// mma.sync has 8 columns, and at least 8 rows. With fewer rows of a than that, the spare ones take
// further segments of the same rows along k, so that a warp reads longer runs of b:
//
//   THIN_M   one load of a warp      of the 8 x 8 sums, those that count
//   1        1 row of b, 512 bytes   the diagonal
//   4        4 rows, 128 bytes each  those whose row and column have the same of 2 segments
//   8, 16    8 rows, 64 bytes each   all
//
// The sums of the segments, and of the WARP_SPLIT warps that share rows of b, meet in shared
// memory. They are added in a fixed order, so every run gives the same bits.
#pragma once

#include "dependent_launch.cuh"
#include "epilogue.cuh"
#include "mma.cuh"
#include "vectors.cuh"

constexpr int THREADS = 32 * THIN_WARPS;
constexpr int SEGMENTS = ceil_div(8, THIN_M), A_HALVES = ceil_div(THIN_M, 8);
constexpr int LOAD_COLUMNS = 8 / SEGMENTS, LOAD_VECTORS = 4 * SEGMENTS; // the latter in each row
constexpr int WARP_COLUMNS = WARP_LOADS * LOAD_COLUMNS;
constexpr int BLOCK_COLUMNS = WARP_COLUMNS * THIN_WARPS / WARP_SPLIT;
constexpr int STEP_VECTORS = UNROLL * LOAD_VECTORS; // of a row, that a warp has in flight
constexpr int PARTS = WARP_SPLIT * SEGMENTS;
static_assert(BLOCK_COLUMNS % 2 == 0, "the epilogue takes pairs of neighbours");

using PartialSums = float[PARTS][THIN_M][MATRICES][BLOCK_COLUMNS];
static_assert(sizeof(PartialSums) == SHARED_BYTES, "a normalised copy of a starts at SHARED_BYTES");

struct Streamer {
    const Problem &problem;
    const uint4 *b;
    int vectors = ceil_div(problem.k, 8); // in a row
    int warp = threadIdx.x / 32, warp_column = warp / WARP_SPLIT * WARP_COLUMNS;
    int first_vector = warp % WARP_SPLIT * STEP_VECTORS;
    int own_row = lane() / LOAD_VECTORS, own_vector = lane() % LOAD_VECTORS;
    uint4 weights[MATRICES * WARP_LOADS][UNROLL];
    u32 sums[MATRICES * WARP_LOADS][4];

    // Rows past the end repeat the last one; they are never stored.
    DEVICE const uint4 *row_of_b(int index) const {
        int column =
            blockIdx.x * BLOCK_COLUMNS + warp_column + index % WARP_LOADS * LOAD_COLUMNS + own_row;
        return b + (u64(index / WARP_LOADS) * problem.n + min(column, problem.n - 1)) * vectors;
    }

    // Calls use(i, vector) for this lane's vectors in the step that starts at `start`.
    template <class Use> DEVICE void for_step(int start, Use use) const {
#pragma unroll
        for (int i = 0; i < UNROLL; i++)
            use(i, start + own_vector + i * LOAD_VECTORS);
    }

    DEVICE void prefetch_first_step() const {
        for_step(first_vector, [&](int, int vector) {
#pragma unroll
            for (int index = 0; index < MATRICES * WARP_LOADS; index++)
                if (vector < vectors)
                    prefetch_to_l2(row_of_b(index) + vector);
        });
    }

    DEVICE void load_step(int start) {
        constexpr Hint HINT = STREAMS_WEIGHTS ? Hint::streaming : Hint::l2_only;
        for_step(start, [&](int i, int vector) {
#pragma unroll
            for (int index = 0; index < MATRICES * WARP_LOADS; index++)
                weights[index][i] =
                    vector < vectors ? load<uint4, HINT>(row_of_b(index) + vector) : uint4{};
        });
    }

    // A lane's 8 channels are not those that mma.sync assigns to it. That does not change the sums,
    // since a and b are out of order alike.
    DEVICE void multiply_step(const uint4 *a, int pitch, int start) {
        for_step(start, [&](int i, int vector) {
            uint4 x[2] = {};
#pragma unroll
            for (int half = 0; half < A_HALVES; half++)
                if (vector < vectors)
                    x[half] = a[u64(min(8 * half + own_row, problem.m - 1)) * pitch + vector];
            u32 first[] = {x[0].x, x[1].x, x[0].y, x[1].y};
            u32 second[] = {x[0].z, x[1].z, x[0].w, x[1].w};
#pragma unroll
            for (int index = 0; index < MATRICES * WARP_LOADS; index++) {
                const uint4 &w = weights[index][i];
                u32 words[] = {w.x, w.y, w.z, w.w};
                mma_half<Half>(sums[index], first, words);
                mma_half<Half>(sums[index], second, words + 2);
            }
        });
    }

    // The first step must have been loaded.
    DEVICE void multiply(const uint4 *a, int pitch) {
#pragma unroll 1
        for (int start = first_vector; start < vectors;) {
            multiply_step(a, pitch, start);
            start += WARP_SPLIT * STEP_VECTORS;
            load_step(start);
        }
    }

    DEVICE void hand_over(PartialSums &partial) const {
#pragma unroll
        for (int i = 0; i < 2 * A_HALVES; i++) {
            int row = i / 2 * 8 + lane() / 4, column = lane() % 4 * 2 + i % 2;
            if (row % SEGMENTS != column % SEGMENTS)
                continue;
            auto &line = partial[warp % WARP_SPLIT * SEGMENTS + row % SEGMENTS][row / SEGMENTS];
#pragma unroll
            for (int index = 0; index < MATRICES * WARP_LOADS; index++)
                line[index / WARP_LOADS][warp_column + index % WARP_LOADS * LOAD_COLUMNS +
                                         column / SEGMENTS] = __uint_as_float(sums[index][i]);
        }
    }
};

// A thread for each pair of neighbours in the block's output. The epilogue's read-only loads are in
// a loop behind a barrier, which keeps them after the wait for earlier kernels.
DEVICE void finish_block(const Problem &problem, const PartialSums &partial) {
    for (int pair = threadIdx.x; 2 * pair < problem.m * BLOCK_COLUMNS; pair += THREADS) {
        int row = 2 * pair / BLOCK_COLUMNS, own = 2 * pair % BLOCK_COLUMNS;
        int column = blockIdx.x * BLOCK_COLUMNS + own;
        float2 sums[MATRICES] = {};
#pragma unroll 8
        for (int part = 0; part < PARTS; part++)
#pragma unroll
            for (int matrix = 0; matrix < MATRICES; matrix++) {
                sums[matrix].x += partial[part][row][matrix][own];
                sums[matrix].y += partial[part][row][matrix][own + 1];
            }
        store_pair(problem.c + u64(row) * problem.n, column, problem.n,
                   finish_pair(problem, 0, row, column, sums));
    }
}

// A block for each BLOCK_COLUMNS of the output. The rows of a and b are padded to 8 channels.
extern "C" __global__ __launch_bounds__(THREADS) void gemm(const uint4 *a, const uint4 *b,
                                                           PROBLEM_PARAMETERS,
                                                           const u16 *norm_weight, float epsilon,
                                                           int prefetching_blocks) {
    extern __shared__ __align__(128) u8 memory[];
    Problem problem = {PROBLEM_ARGUMENTS};
    Streamer streamer = {problem, b};
    if (blockIdx.x < prefetching_blocks)
        streamer.prefetch_first_step();
    wait_for_earlier_kernels();

    streamer.load_step(streamer.first_vector);
#if FUSED_NORM
    // The 64 bytes more than a multiple of 128 put neighbouring rows in different banks.
    int pitch = ceil_div(k, 64) * 8 + 4;
    Norm{norm_weight, k, epsilon}.apply<THIN_WARPS, THIN_M>((Eight *)(memory + SHARED_BYTES), pitch,
                                                            (const u16 *)a, m);
    __syncthreads();
    streamer.multiply((const uint4 *)(memory + SHARED_BYTES), pitch);
#else
    streamer.multiply(a, streamer.vectors);
#endif

    // Any sooner, and the next launch would crowd into the SMs that this one leaves idle.
    let_next_kernel_start();
    streamer.hand_over(*(PartialSums *)memory);
    __syncthreads();
    finish_block(problem, *(PartialSums *)memory);
}
