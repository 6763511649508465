// The Hopper path. One warp loads; each computing warpgroup sums its own slices of 64 rows. Nothing
// ties the warpgroups together but the ring of stages, so one stores while another multiplies.
//
//   one warp: Loader            shared memory            WARPGROUPS x Multiplier
//     a, b, scales  --TMA-->  stages[STAGES]  ------->  for each step along k:
//                               `loaded`: may be read       sums += a bᵀ              wgmma
//                               `free`: may be refilled   scale, bias, activation, residual
//     c  <------------TMA---  boxes[STORE_BOXES]  <---  OutputWriter, or stores from registers
//
// A block is persistent: it takes tile after tile from the Schedule, and the Loader runs ahead into
// the next tile while the last one is stored. The steps of a tile take one of three forms:
//
//   by default   add_directly: the tensor cores add into the sums
//   BY_BLOCKS    add_by_blocks: each 128 FP8 channels are summed apart, scaled, and added in FP32
//   ROUTED       add_by_blocks on the quantised channels, then add_directly on the kept ones
#pragma once

#include "dependent_launch.cuh"
#include "hopper_loader.cuh"
#include "hopper_output.cuh"

constexpr int THREADS = WARPGROUP_THREADS * (WARPGROUPS + 1);
constexpr int SLICES = ceil_div(TILE_M, WARPGROUP_ROWS *WARPGROUPS); // of each warpgroup
constexpr int INSTRUCTION_BYTES = 32;                                // of the summed dimension
constexpr int LOADING_REGISTERS = WARPGROUPS == 2 ? 40 : 32;
constexpr int COMPUTING_REGISTERS = WARPGROUPS == 2 ? 232 : 160;

using SliceSums = u32[TILE_N / 2];

// The scales of a thread's sums: by slice, by columns, and for each of its two rows.
struct Factors {
    float of[SLICES][TILE_N / SCALED_COLUMNS][2];
};

struct Multiplier {
    Shared &shared;
    const Problem &problem;
    int warp;
    RingPosition<STAGES> ring;
    SliceSums sums[SLICES];

    DEVICE int slice_row(int slice) const {
        return (warp / 4 * SLICES + slice) * WARPGROUP_ROWS;
    }

    DEVICE int warp_row(int slice) const {
        return slice_row(slice) + warp % 4 * 16;
    }

    template <int BYTES, bool ADD> DEVICE void multiply_slab(SliceSums &into, int slab, int slice) {
        const Slab &from = shared.stages[ring.slot][slab];
        auto a = MatrixDescriptor::swizzled(from.a + slice_row(slice) * SLAB_ROW_BYTES);
        auto b = MatrixDescriptor::swizzled(from.b);
        BYTES == 1 ? wgmma_e4m3<ADD>(into, a, b) : wgmma_half<Half, ADD>(into, a, b);
#pragma unroll
        for (int byte = INSTRUCTION_BYTES; byte < SLAB_ROW_BYTES; byte += INSTRUCTION_BYTES)
            BYTES == 1 ? wgmma_e4m3<true>(into, a + byte, b + byte)
                       : wgmma_half<Half, true>(into, a + byte, b + byte);
    }

    DEVICE void release(int slot) {
        shared.free[slot].arrive_as_warp<CLUSTER>();
    }

    DEVICE void pin_sums() {
#pragma unroll
        for (SliceSums &slice : sums)
            pin(slice);
    }

    // The tensor cores add to the sums. With OVERLAP a step is issued before the last has ended.
    template <int BYTES> DEVICE void add_directly(int steps) {
        int last_slot = 0;
        pin_sums();
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            shared.loaded[ring.slot].wait(ring.parity);
            wgmma_fence();
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
#pragma unroll
                for (int slice = 0; slice < SLICES; slice++)
                    multiply_slab<BYTES, true>(sums[slice], slab, slice);
            wgmma_commit();
            wgmma_wait<OVERLAP>();
            if (!OVERLAP || step > 0)
                release(OVERLAP ? last_slot : ring.slot);
            last_slot = ring.slot;
            ring.advance();
        }
        wgmma_wait<0>();
        pin_sums();
        if (OVERLAP && steps > 0)
            release(last_slot);
    }

    // Waits for a stage, and multiplies out its scales.
    DEVICE Factors await_factors(const Tile &tile) const {
        shared.loaded[ring.slot].wait(ring.parity);
        const Scales &scales = shared.scales[SCALED_BY_BLOCK ? ring.slot : 0];
        const float *own_rows = scales.rows + tile.row % 4 + lane() / 4;
        Factors factors;
#pragma unroll
        for (int slice = 0; slice < SLICES; slice++)
#pragma unroll
            for (int i = 0; i < 2 * TILE_N / SCALED_COLUMNS; i++)
                factors.of[slice][i / 2][i % 2] =
                    SCALED_BY_BLOCK ? scales.columns[i / 2] * own_rows[warp_row(slice) + i % 2 * 8]
                                    : 1;
        return factors;
    }

    DEVICE void add_block(const SliceSums &block, int slice, const Factors &factors) {
#pragma unroll
        for (int i = 0; i < TILE_N / 2; i++) {
            float factor = factors.of[slice][2 * i / SCALED_COLUMNS][i / 2 % 2];
            sums[slice][i] = __float_as_uint(
                fmaf(__uint_as_float(block[i]), factor, __uint_as_float(sums[slice][i])));
        }
        pin(sums[slice]);
    }

    // FP8 instructions keep fewer bits of a sum than FP32 does. So each block of 128 channels is
    // summed apart, and then scaled and added. The next stage is awaited while the last product of
    // this one runs, when the warp has nothing else to do.
    DEVICE void add_by_blocks(const Tile &tile, int steps) {
        if (steps == 0)
            return;
        Factors next = await_factors(tile);
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            Factors factors = next;
            int slot = ring.slot;
#pragma unroll
            for (int part = 0; part < SLABS * SLICES; part++) {
                bool is_last = part == SLABS * SLICES - 1;
                SliceSums block;
                wgmma_fence();
                multiply_slab<1, false>(block, part / SLICES, part % SLICES);
                wgmma_commit();
                if (is_last)
                    ring.advance();
                if (is_last && step + 1 < steps)
                    next = await_factors(tile);
                wgmma_wait<0>();
                pin(block);
                if (is_last)
                    release(slot);
                add_block(block, part % SLICES, factors);
            }
        }
    }

    DEVICE void run(const TensorMap &c, u64 c_policy) {
        OutputWriter writer = {shared, c, c_policy, warp};
        Schedule schedule = {problem};
        for (Tile tile; schedule.next(tile);) {
            auto fragment = [&](int slice) {
                return WarpFragment{problem, tile, tile.row + warp_row(slice), tile.column};
            };
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++) {
                if (HAS_RESIDUAL && !SPLIT)
                    fragment(slice).prefetch_residual();
#pragma unroll
                for (u32 &sum : sums[slice])
                    sum = 0;
            }

            if constexpr (ROUTED) {
                add_by_blocks(tile, tile.steps - problem.kept_blocks);
                add_directly<2>(2 * problem.kept_blocks);
            } else if constexpr (BY_BLOCKS) {
                add_by_blocks(tile, tile.steps);
            } else {
                add_directly<INPUT_BYTES>(tile.steps);
            }

#pragma unroll
            for (int slice = 0; slice < SLICES; slice++)
                writer.write(fragment(slice), sums[slice]);
        }
        tma_store_wait<0>();
    }
};

#define MAP const __grid_constant__ TensorMap

extern "C" __global__ __launch_bounds__(THREADS, 1) void gemm(MAP c_map, MAP a, MAP b, MAP a8,
                                                              MAP b8, PROBLEM_PARAMETERS,
                                                              int streams_a, int streams_b,
                                                              int streams_c) {
    extern __shared__ __align__(1024) u8 memory[];
    Shared &shared = *(Shared *)memory;
    Problem problem = {PROBLEM_ARGUMENTS};
    int warp = warp_uniform(threadIdx.x / 32);

    if (warp == WARPS && elected()) {
        prefetch_map(ROUTED ? a8 : a);
        prefetch_map(ROUTED ? b8 : b);
        if (STORE_BOXES)
            prefetch_map(c_map);
    }
    if (warp == 0 && elected()) {
#pragma unroll
        for (int stage = 0; stage < STAGES; stage++) {
            shared.loaded[stage].init(1);
            shared.free[stage].init(WARPS * CLUSTER);
        }
    }
    publish_barriers<CLUSTER>();
    if constexpr (HOPPER_DEPENDENT) {
        if (HOPPER_PREFETCH && warp == WARPS)
            prefetch_first_weights(problem, b);
        wait_for_earlier_kernels();
    }

    if (warp >= WARPS) {
        if constexpr (WARPGROUPS > 1)
            shrink_registers<LOADING_REGISTERS>();
        if (warp == WARPS) {
            Loader{
                shared, problem, {a, b}, {a8, b8}, cache_policy(streams_a), cache_policy(streams_b)}
                .run();
            if constexpr (HOPPER_DEPENDENT)
                let_next_kernel_start();
        }
    } else {
        if constexpr (WARPGROUPS > 1)
            grow_registers<COMPUTING_REGISTERS>();
        Multiplier{shared, problem, warp}.run(c_map, cache_policy(streams_c));
    }
}
