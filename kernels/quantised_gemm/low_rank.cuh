// The low-rank term (a downᵀ) upᵀ. Both factors are read as an adapter stores them, so changing the
// adapter needs no packing.
#pragma once

#include "mma.cuh"
#include "output.cuh"

// Eight neighbours in a row of k elements, and zeros past its end.
DEVICE uint4 load_eight(const u16 *row, int channel, int k) {
    if (ALIGNED_INPUT)
        return channel < k ? *(const uint4 *)(row + channel) : uint4{};
    auto one = [&](int i) { return channel + i < k ? u32(row[channel + i]) : 0; };
    auto pair = [&](int i) { return one(i) | one(i + 1) << 16; };
    return {pair(0), pair(2), pair(4), pair(6)};
}

constexpr int LOWERING_WARPS = 16, LOWERED_ROWS = TILE_M < 32 ? TILE_M : 32;

// lowered = a downᵀ. A block has a tile of rows by 16 ranks, and its warps share the channels. The
// order of the channels does not matter to a sum, so a lane simply takes eight neighbours.
extern "C" __global__ __launch_bounds__(32 * LOWERING_WARPS) void lower(const Problem problem,
                                                                        u16 *lowered, const u16 *a,
                                                                        const u16 *down, int k) {
    __shared__ u32 parts[LOWERING_WARPS][LOWERED_ROWS / 2][32];
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Rows rows;
    if (!find_rows<LOWERED_ROWS>(problem, blockIdx.x, rows))
        return;
    int warp = threadIdx.x / 32, first_rank = blockIdx.y * 16 + lane() / 4;
    auto line = [&](int rank) {
        return down + (i64(rows.group) * problem.rank + min(rank, problem.rank - 1)) * k;
    };

    u32 sums[LOWERED_ROWS / 2] = {};
#pragma unroll 4
    for (int first = 32 * warp; first < k; first += 32 * LOWERING_WARPS) {
        int channel = first + lane() % 4 * 8;
        uint4 low = load_eight(line(first_rank), channel, k);
        uint4 high = load_eight(line(first_rank + 8), channel, k);
        u32 weights[] = {low.x, high.x, low.y, high.y, low.z, high.z, low.w, high.w};
#pragma unroll
        for (int i = 0; i < LOWERED_ROWS / 8; i++) {
            int row = min(rows.first + 8 * i + int(lane()) / 4, rows.end - 1);
            uint4 eight = load_eight(a + i64(row) * k, channel, k);
            u32 inputs[] = {eight.x, eight.y, eight.z, eight.w};
            mma_half<Half>(sums + 4 * i, weights, inputs);
            mma_half<Half>(sums + 4 * i, weights + 4, inputs + 2);
        }
    }
#pragma unroll
    for (int i = 0; i < LOWERED_ROWS / 2; i++)
        parts[warp][i][lane()] = sums[i];
    __syncthreads();

    // Warp i adds up every lane's sum i.
    int row = rows.first + warp / 4 * 8 + lane() % 4 * 2 + warp % 2;
    int rank = first_rank + warp / 2 % 2 * 8;
    if (row >= rows.end || rank >= problem.rank)
        return;
    float sum = 0;
    for (auto &part : parts)
        sum += __uint_as_float(part[warp][lane()]);
    lowered[i64(row) * problem.rank + rank] = Half::pack(sum, 0);
}

// sums += up loweredᵀ. The sums of wgmma and of mma.sync lie alike.
DEVICE void add_low_rank(const Problem &problem, const Tile &tile, int warp, Sums &sums) {
#pragma unroll 1
    for (int first = 0; first < problem.rank; first += 16) {
        auto pair = [&](const u16 *matrix, i64 row, int half) {
            int rank = first + 8 * half + lane() % 4 * 2;
            return rank < problem.rank ? *(const u32 *)(matrix + row * problem.rank + rank) : 0;
        };
        u32 weights[SLICES][4];
#pragma unroll
        for (int i = 0; i < 4 * SLICES; i++) {
            int column = min(first_column(tile, warp, i / 4) + i % 2, problem.n - 1);
            weights[i / 4][i % 4] =
                pair(problem.up, i64(tile.matrix(i / 4)) * problem.n + column, i / 2 % 2);
        }
#pragma unroll
        for (int i = 0; i < TILE_M / 8; i++) {
            int row = min(tile.row + 8 * i + int(lane()) / 4, problem.m - 1);
            u32 inputs[] = {pair(problem.lowered, row, 0), pair(problem.lowered, row, 1)};
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++)
                mma_half<Half>(sums[slice] + 4 * i, weights[slice], inputs);
        }
    }
}
