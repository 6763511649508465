// The warps that compute. Each widens its own 16 outputs of a strip, so no weight is widened twice
// for one tile, and none goes back to shared memory.
#pragma once

#include "mma.cuh"
#include "output.cuh"
#include "wgmma.cuh"
#include "widen.cuh"

#if LOW_RANK
#include "low_rank.cuh"
#endif

struct Multiplier {
    Shared &shared;
    const Problem &problem;
    int warp;
    RingPosition<STAGES> ring;
    Table table;
    Sums sums;

    // `pairs` holds COUNT fragments from `first` on, each for every slice.
    template <int COUNT> DEVICE void multiply(int first, u32 (&pairs)[COUNT * SLICES * 4]) {
        const u8 *a = shared.a[ring.slot];
        if constexpr (BY_WGMMA) {
            auto start = MatrixDescriptor::swizzled(a);
            pin(pairs);
            wgmma_fence();
#pragma unroll
            for (int i = 0; i < COUNT * SLICES; i++)
                wgmma_half<Half, true>(sums[i % SLICES], pairs + 4 * i,
                                       start +
                                           swizzled_offset<TILE_M>(0, (first + i / SLICES) * 32));
            wgmma_commit();
            wgmma_wait<1>();
        } else {
            static_assert(COUNT % 2 == 0, "one load of a serves two fragments");
#pragma unroll
            for (int fragment = 0; fragment < COUNT; fragment += 2)
#pragma unroll
                for (int row = 0; row < TILE_M; row += 8) {
                    u32 inputs[4], byte = (first + fragment) * 32 + lane() / 8 * 16;
                    load_matrices(inputs, a + swizzled_offset<TILE_M>(row + lane() % 8, byte));
#pragma unroll
                    for (int i = 0; i < 2 * SLICES; i++)
                        mma_half<Half>(sums[i % SLICES] + row / 2,
                                       pairs + 4 * (fragment * SLICES + i),
                                       inputs + i / SLICES * 2);
                }
        }
    }

    DEVICE void settle_sums() {
        if constexpr (BY_WGMMA) {
            wgmma_wait<0>();
#pragma unroll
            for (auto &slice : sums)
                pin(slice);
        }
    }

    // wgmma multiplies half a block while the next half is widened, so a stage is in use until the
    // next one's first half has been issued. With smaller batches ptxas serialises the wgmmas.
    template <class Weights> DEVICE void add_blocks(Span share) {
        constexpr int FRAGMENTS = Codes<Weights>::FRAGMENTS;
        constexpr int COUNT = BY_WGMMA ? FRAGMENTS / 2 : 2;
        int last_slot = -1;
        settle_sums();
#pragma unroll 1
        for (int block = share.first; block < share.end; block++) {
            await(shared.loaded[ring.slot], ring.parity);
            Codes<Weights> codes[SLICES];
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++)
                codes[slice].read(shared.b[ring.slot][warp / 4 * SLICES + slice]);
#pragma unroll
            for (int first = 0; first < FRAGMENTS; first += COUNT) {
                u32 pairs[COUNT * SLICES * 4];
#pragma unroll
                for (int i = 0; i < COUNT * SLICES; i++)
                    codes[i % SLICES].widen(first + i / SLICES, table, pairs + 4 * i);
                multiply<COUNT>(first, pairs);
                if (BY_WGMMA && first == 0 && last_slot >= 0)
                    release(shared.free[last_slot]);
            }
            if (!BY_WGMMA)
                release(shared.free[ring.slot]);
            last_slot = ring.slot;
            ring.advance();
        }
        settle_sums();
        if (BY_WGMMA && last_slot >= 0)
            release(shared.free[last_slot]);
    }

    // Without groups, the scales follow a strip's blocks, and apply to the sums in FP32.
    DEVICE float2 channel_scales(const Tile &tile, int slice) const {
        const u8 *strip =
            tile.start_of<Narrow>(problem, problem.b, warp / 4 * SLICES + slice, problem.steps);
        return ((const float2 *)(strip + problem.steps * NARROW_BYTES))[threadIdx.x % 128 / 4];
    }

    DEVICE void compute(const Tile &tile) {
        prefetch_addends(problem, tile, warp);
        float2 scales[SLICES];
#pragma unroll
        for (int slice = 0; slice < SLICES; slice++) {
            if (!GROUP_SIZE)
                scales[slice] = channel_scales(tile, slice);
#pragma unroll
            for (u32 &sum : sums[slice])
                sum = 0;
        }

        add_blocks<Narrow>(own_share(problem.steps));
        if constexpr (ROUTED)
            add_blocks<Kept>(own_share(problem.kept_steps * KEPT_BLOCKS));

#pragma unroll
        for (int i = 0; !GROUP_SIZE && i < SLICES * TILE_M / 2; i++) {
            u32 &sum = sums[i / (TILE_M / 2)][i % (TILE_M / 2)];
            float2 both = scales[i / (TILE_M / 2)];
            sum = __float_as_uint(__uint_as_float(sum) * (i / 2 % 2 ? both.y : both.x));
        }
#if LOW_RANK
        if (own_part() == 0)
            add_low_rank(problem, tile, warp, sums);
#endif
        if constexpr (SPLIT_K == 1)
            store_directly(problem, tile, warp, sums);
        else
            store_part(shared, problem, tile, warp, sums);
    }

    DEVICE void run() {
        if constexpr (KIND == TABLE)
            table.read(problem.table);
        Schedule schedule = {problem};
        for (Tile tile; schedule.next(tile);) {
            compute(tile);
            if (SPLIT_K > 1) // the grid has a block for each part of each tile
                break;
        }
    }
};
