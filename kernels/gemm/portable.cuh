// The path for sm_80 and later. All warps load, through cp.async, and multiply. They stand in two
// columns; under SwiGLU each has the gate and the up projection of its own columns.
//
//   start copying the first STAGES - 1 steps along k
//   for each step j:
//       wait for step j, and for all warps to have finished step j - 1
//       start copying step j + STAGES - 1 into the stage that step j - 1 had
//       sums += a bᵀ, by mma.sync, 16 channels at a time
//   apply the epilogue and store from registers, or with SPLIT store the partial sums
#pragma once

#include "epilogue.cuh"
#include "mma.cuh"

constexpr int THREADS = WARPGROUP_THREADS * WARPGROUPS;
constexpr int WARP_ROWS = TILE_M / (2 * WARPGROUPS), WARP_COLUMNS = TILE_COLUMNS / 2;
constexpr int ROW_COPIES = TILE_K_BYTES / 16; // of 16 bytes each
static_assert(WARP_ROWS % 16 == 0, "a warp multiplies 16 rows at a time");

using WarpFragment = Fragment<WARP_COLUMNS>;

struct Stage {
    u8 a[TILE_M * TILE_K_BYTES], b[TILE_N * TILE_K_BYTES];
};

struct Multiplier {
    Stage *stages;
    const Problem &problem;
    const u16 *a, *b; // their rows are padded to a multiple of 8 channels
    int warp_row, warp_column;
    WarpFragment::Sums sums[WARP_ROWS / 16];

    // Rows past the end repeat the last one; they are never stored.
    template <int ROWS, class SourceRow>
    DEVICE void load_rows(u8 *into, const u16 *from, int step, SourceRow source_row) {
        int pitch = ceil_div(problem.k, 8) * 8, byte = threadIdx.x % ROW_COPIES * 16;
        int channel = step * STEP_CHANNELS + byte / 2;
#pragma unroll
        for (int first = 0; first < ROWS; first += THREADS / ROW_COPIES) {
            int row = first + threadIdx.x / ROW_COPIES;
            copy_async(into + swizzled_offset<ROWS>(row, byte),
                       from + u64(source_row(row)) * pitch + min(channel, pitch - 8),
                       channel < pitch);
        }
    }

    DEVICE void load(const Tile &tile, int step) {
        if (step < tile.steps) {
            Stage &stage = stages[step % STAGES];
            load_rows<TILE_M>(stage.a, a, tile.first_step + step,
                              [&](int row) { return min(tile.row + row, problem.m - 1); });
            load_rows<TILE_N>(stage.b, b, tile.first_step + step, [&](int row) {
                return matrix_of(tile, row) * problem.n + min(column_of(tile, row), problem.n - 1);
            });
        }
        copy_commit();
    }

    // Over 16 channels.
    DEVICE void multiply(const Stage &stage, int byte) {
        u32 of_a[WARP_ROWS / 16][4];
#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++)
            load_matrices(of_a[i],
                          stage.a + swizzled_offset<TILE_M>(warp_row + 16 * i + lane() % 16,
                                                            byte + lane() / 16 * 16));
#pragma unroll
        for (int own = 0; own < MATRICES * WARP_COLUMNS; own += 16) {
            int row = own / WARP_COLUMNS * TILE_COLUMNS + warp_column + own % WARP_COLUMNS;
            u32 of_b[4];
            load_matrices(of_b,
                          stage.b + swizzled_offset<TILE_N>(row + lane() / 16 * 8 + lane() % 8,
                                                            byte + lane() / 8 % 2 * 16));
#pragma unroll
            for (int i = 0; i < WARP_ROWS / 16; i++) {
                mma_half<Half>(sums[i] + own / 2, of_a[i], of_b);
                mma_half<Half>(sums[i] + own / 2 + 4, of_a[i], of_b + 2);
            }
        }
    }

    DEVICE void run(const Tile &tile) {
        for (int step = 0; step < STAGES - 1; step++)
            load(tile, step);
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++) {
            copy_wait<STAGES - 2>();
            __syncthreads();
            const Stage &stage = stages[step % STAGES];
            multiply(stage, 0); // first, so that the tensor cores work while the copies are issued
            load(tile, step + STAGES - 1);
#pragma unroll
            for (int byte = 32; byte < TILE_K_BYTES; byte += 32)
                multiply(stage, byte);
        }

#pragma unroll
        for (int i = 0; i < WARP_ROWS / 16; i++) {
            WarpFragment fragment = {problem, tile, tile.row + warp_row + 16 * i,
                                     tile.column + warp_column};
            if (SPLIT) {
                fragment.store_partial(sums[i]);
            } else {
                u32 pairs[WarpFragment::PAIRS];
                fragment.finish(sums[i], pairs);
                fragment.store(pairs);
            }
        }
    }
};

// A block for each tile. Groups may need fewer than the grid has.
extern "C" __global__ __launch_bounds__(THREADS) void gemm(const u16 *a, const u16 *b,
                                                           PROBLEM_PARAMETERS) {
    extern __shared__ __align__(1024) u8 memory[];
    Problem problem = {PROBLEM_ARGUMENTS};
    int warp = threadIdx.x / 32;
    Tile tile;
    if (Schedule{problem}.next(tile))
        Multiplier{(Stage *)memory, problem, a, b, warp / 2 * WARP_ROWS, warp % 2 * WARP_COLUMNS}
            .run(tile);
}
