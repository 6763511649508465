// The shared memory between the loading warp and the warps that compute.
#pragma once

#include "schedule.cuh"
#include "tma.cuh"

constexpr int SLAB_CHANNELS = SLAB_ROW_BYTES / 2, SLAB_BYTES = TILE_M * SLAB_ROW_BYTES;
constexpr int NARROW_BYTES = block_bytes(Narrow::format());
static_assert(!ROUTED || block_bytes(Kept::format()) <= NARROW_BYTES, "a kept block must fit");

// A warp's sums come in pieces of 16 outputs by 8 rows, with a float4 of each matrix in each lane.
constexpr int WARP_PIECES = SLICES / MATRICES * TILE_M / 8, PIECES = WARPS * WARP_PIECES;

struct Shared {
    u8 a[STAGES][STEP_CHANNELS / SLAB_CHANNELS * SLAB_BYTES];
    u8 b[STAGES][STRIPS][NARROW_BYTES];
#if CLUSTERED
    float4 inbox[ceil_div(PIECES, SPLIT_K)][SPLIT_K][MATRICES][32];
#endif
    Barrier loaded[STAGES], free[STAGES], inbox_filled;
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the spec's shared_bytes is too small");

// Before sm_90 a barrier can only be polled.
DEVICE void await(Barrier &barrier, u32 parity) {
#if __CUDA_ARCH__ >= 900
    barrier.wait(parity);
#else
    asm volatile("{ .reg .pred ended;\n"
                 "  again: mbarrier.test_wait.parity.shared.b64 ended, [%0], %1;\n"
                 "  @!ended bra again; }" ::"r"(shared_address(&barrier)),
                 "r"(parity)
                 : "memory");
#endif
}

// On the portable path each thread arrives for itself, which racecheck can follow.
DEVICE void release(Barrier &free) {
    if constexpr (BY_TMA)
        free.arrive_as_warp();
    else
        free.arrive();
}
