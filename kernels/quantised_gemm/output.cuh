// From a warp's sums to the output, directly or after the parts of a split sum have met. The parts
// are added in a fixed order, so every run gives the same bits.
#pragma once

#include "dependent_launch.cuh"
#include "linear_epilogue.cuh"
#include "stages.cuh"

// The product is transposed: sum i is of output i / 2 % 2 of the thread's two, and of row
// 8 * (i / 4) + 2 * (lane % 4) + i % 2.
using Sums = u32[SLICES][TILE_M / 2];

DEVICE int first_column(const Tile &tile, int warp, int slice) {
    return tile.column(warp / 4 * SLICES + slice) + warp % 4 * 16 + lane() / 4 * 2;
}

DEVICE u32 finished(const Problem &problem, int group, int row, int column,
                    float2 (&sums)[MATRICES]) {
    return finish_pair(problem, group, row, column, sums, [](float2 &, int) {});
}

DEVICE float2 *partial_sum(const Problem &problem, int part, int row, int matrix, int column) {
    i64 line = (i64(part) * problem.m + row) * MATRICES + matrix;
    return problem.partial_sums + line * ceil_div(problem.n, 2) + column / 2;
}

// A lane's two rows by two outputs of one piece.
struct Piece {
    static constexpr int IN_SLICE = TILE_M / 8;

    const Problem &problem;
    const Tile &tile;
    int warp, index;
    float4 sums[MATRICES];

    DEVICE int slice() const {
        return index / IN_SLICE * MATRICES;
    }

    DEVICE u32 row_in_tile(int second) const {
        return index % IN_SLICE * 8 + lane() % 4 * 2 + second;
    }

    DEVICE int row(int second) const {
        return tile.row + row_in_tile(second);
    }

    DEVICE int column() const {
        return first_column(tile, warp, slice());
    }

    DEVICE bool is_own(int second) const {
        return u32(row(second) - tile.rows.first) < u32(tile.rows.end - tile.rows.first);
    }

    DEVICE void take(const Sums &all) {
#pragma unroll
        for (int matrix = 0; matrix < MATRICES; matrix++) {
            const u32 *own = all[slice() + matrix] + index % IN_SLICE * 4;
            sums[matrix] = {__uint_as_float(own[0]), __uint_as_float(own[1]),
                            __uint_as_float(own[2]), __uint_as_float(own[3])};
        }
    }

    DEVICE float2 pair(int matrix, int second) const {
        const float4 &own = sums[matrix];
        return second ? float2{own.y, own.w} : float2{own.x, own.z};
    }

    DEVICE u32 finish(int second) const {
        float2 pairs[MATRICES];
#pragma unroll
        for (int matrix = 0; matrix < MATRICES; matrix++)
            pairs[matrix] = pair(matrix, second);
        return finished(problem, tile.rows.group, min(row(second), problem.m - 1), column(), pairs);
    }

    DEVICE void store(int second, u32 outputs) const {
        // From the tile's corner, an address takes one instruction.
        u16 *corner = problem.c + i64(tile.row) * problem.n + column();
        u16 *line = corner + u64(row_in_tile(second)) * u32(problem.n);
        store_pair(line, 0, is_own(second) ? problem.n - column() : 0, outputs);
    }

    DEVICE void store_partial() const {
#pragma unroll
        for (int i = 0; i < 2 * MATRICES; i++)
            if (is_own(i % 2) && column() < problem.n)
                *partial_sum(problem, own_part(), row(i % 2), i / 2, column()) = pair(i / 2, i % 2);
    }
};

// So that they come from memory while the sums are computed.
DEVICE void prefetch_addends(const Problem &problem, const Tile &tile, int warp) {
#pragma unroll
    for (int slice = 0; slice < SLICES; slice++) {
        int column = min(first_column(tile, warp, slice), problem.n - 1);
        if (HAS_BIAS)
            prefetch_to_l2(problem.biases + i64(tile.matrix(slice)) * problem.n + column);
        if (HAS_RESIDUAL && slice % MATRICES == 0)
            for (int row = tile.rows.first + threadIdx.x % 128; row < tile.rows.end; row += 128)
                prefetch_to_l2(problem.residuals + i64(row) * problem.n + column);
    }
}

// Several pieces are finished before any is stored, so that their residuals load together.
DEVICE void store_directly(const Problem &problem, const Tile &tile, int warp, const Sums &sums) {
    constexpr int TOGETHER = WARP_PIECES < 8 ? WARP_PIECES : 8;
    static_assert(WARP_PIECES % TOGETHER == 0);
#pragma unroll
    for (int first = 0; first < WARP_PIECES; first += TOGETHER) {
        u32 outputs[2 * TOGETHER];
#pragma unroll
        for (int i = 0; i < 2 * TOGETHER; i++) {
            Piece piece = {problem, tile, warp, first + i / 2};
            piece.take(sums);
            outputs[i] = piece.finish(i % 2);
        }
#pragma unroll
        for (int i = 0; i < 2 * TOGETHER; i++)
            Piece{problem, tile, warp, first + i / 2}.store(i % 2, outputs[i]);
    }
}

#if CLUSTERED
// Block p of a cluster finishes pieces p, p + SPLIT_K and so on. Every block sends it their sums,
// in stores that count towards its barrier, so no fence is needed.
DEVICE int own_pieces() {
    return ceil_div(PIECES - own_part(), SPLIT_K);
}

DEVICE void open_inbox(Shared &shared) {
    shared.inbox_filled.init(1);
    shared.inbox_filled.arrive_expecting(own_pieces() * sizeof shared.inbox[0]);
}

DEVICE void send(Shared &shared, const Piece &piece) {
    u32 number = piece.index * WARPS + piece.warp;
    auto there = [&](const void *here) {
        u32 address;
        asm("mapa.shared::cluster.u32 %0, %1, %2;"
            : "=r"(address)
            : "r"(shared_address(here)), "r"(number % SPLIT_K));
        return address;
    };
#pragma unroll
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        const float4 &sum = piece.sums[matrix];
        asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                     " [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
                         there(&shared.inbox[number / SPLIT_K][own_part()][matrix][lane()])),
                     "r"(there(&shared.inbox_filled)), "f"(sum.x), "f"(sum.y), "f"(sum.z),
                     "f"(sum.w)
                     : "memory");
    }
}

DEVICE void store_from_inbox(Shared &shared, const Problem &problem, const Tile &tile, int warp) {
    shared.inbox_filled.wait(0);
#pragma unroll 1
    for (int slot = warp; slot < own_pieces(); slot += WARPS) {
        u32 number = slot * SPLIT_K + own_part();
        Piece piece = {problem, tile, int(number % WARPS), int(number / WARPS)};
#pragma unroll
        for (int matrix = 0; matrix < MATRICES; matrix++)
#pragma unroll
            for (int part = 0; part < SPLIT_K; part++)
                piece.sums[matrix] = piece.sums[matrix] + shared.inbox[slot][part][matrix][lane()];
        u32 first = piece.finish(0), second = piece.finish(1);
        piece.store(0, first);
        piece.store(1, second);
    }
}
#endif

DEVICE void store_part(Shared &shared, const Problem &problem, const Tile &tile, int warp,
                       const Sums &sums) {
#pragma unroll
    for (int index = 0; index < WARP_PIECES; index++) {
        Piece piece = {problem, tile, warp, index};
        piece.take(sums);
#if CLUSTERED
        send(shared, piece);
#else
        piece.store_partial();
#endif
    }
#if CLUSTERED
    store_from_inbox(shared, problem, tile, warp);
#endif
}

#if SPLIT_K > 1 && !CLUSTERED
// A row for each x, and a thread for each pair of its outputs.
extern "C" __global__ __launch_bounds__(128) void add_parts(const Problem problem) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    int row = blockIdx.x, column = 2 * (blockIdx.y * blockDim.x + threadIdx.x);
    if (column >= problem.n)
        return;
    float2 sums[MATRICES] = {};
#pragma unroll
    for (int i = 0; i < SPLIT_K * MATRICES; i++) {
        float2 part = *partial_sum(problem, i / MATRICES, row, i % MATRICES, column);
        sums[i % MATRICES] = {sums[i % MATRICES].x + part.x, sums[i % MATRICES].y + part.y};
    }
    store_pair(problem.c + i64(row) * problem.n, column, problem.n,
               finished(problem, group_of(problem, row), row, column, sums));
}
#endif
