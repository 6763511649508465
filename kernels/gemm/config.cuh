// Every macro that kernel.json gives the kernel: what it means, and which values the code supports.
// The spec's constraints are tighter, because they also leave out what would be slow.
//
// The parameters that are missing here reach the kernel as arguments or derived macros. Naming one
// in code would make each of its values a separate compile.
#pragma once

#define ASSERT_FLAG(macro) static_assert((macro) == 0 || (macro) == 1, #macro " must be 0 or 1")

// ---- Tunables

// HOPPER: TMA and wgmma (hopper.cuh). THIN: few rows, and b straight into registers (thin.cuh).
// Otherwise cp.async and mma.sync (portable.cuh).
ASSERT_FLAG(HOPPER);
ASSERT_FLAG(THIN);
static_assert(!THIN || !(HOPPER || GROUPED || SPLIT), "the thin path has no groups or split sums");

// WARPGROUPS: the groups of 128 threads that compute.
static_assert(WARPGROUPS >= 1 && WARPGROUPS <= 3, "registers are shared out for 1 to 3 warpgroups");

// TILE_M: the rows of a in a tile.
static_assert(TILE_M > 0 && TILE_M % 16 == 0, "a warp multiplies 16 rows at a time");
static_assert(!HOPPER || TILE_M % (64 * WARPGROUPS) == 0 || (TILE_M < 64 && WARPGROUPS == 1),
              "each warpgroup takes whole slices of 64 rows, or the only one takes part of one");

// TILE_N: the rows of b in a tile. With SWIGLU, half are the gate's and half the up projection's.
static_assert(TILE_N > 0 && TILE_N % ((HOPPER ? 16 : 64) * (SWIGLU ? 2 : 1)) == 0,
              "a warp stores 16 columns or more, and the portable path has two side by side");
static_assert(TILE_N <= 256, "a wgmma and a TMA box span at most 256 rows of b");
static_assert(TILE_M + TILE_N >= 64, "wgmma reads 64 rows, and past a short tile of a into b's");

// TILE_K_BYTES: the length of a tile's rows, in bytes so that it suits every type.
static_assert(TILE_K_BYTES > 0 && TILE_K_BYTES % 128 == 0, "a swizzled slab is 128 bytes wide");
static_assert(TILE_K_BYTES == 128 || !(ROUTED || BLOCK_SCALES), "a stage has one set of scales");

// STAGES: the tiles of a and b in shared memory.
static_assert(STAGES >= 2, "one stage is loaded while another is used");

// CLUSTER_M, CLUSTER_N: the blocks of a cluster along m and along n. They share their loads.
static_assert(CLUSTER_M == 1 || (HOPPER && CLUSTER_M == 2), "only Hopper shares b, between two");
static_assert(CLUSTER_N == 1 || (HOPPER && CLUSTER_N == 2), "only Hopper shares a, between two");

// OVERLAP: a step's products are issued before those of the last step have ended.
ASSERT_FLAG(OVERLAP);

// STORE_BOXES: each warp's buffers for storing by TMA. With 0 it stores from registers.
static_assert(STORE_BOXES == 0 || (STORE_BOXES > 0 && HOPPER && ALIGNED_OUTPUT),
              "TMA stores only rows that are aligned to 16 bytes");

// HOPPER_DEPENDENT: the launch may start before the one ahead has ended. HOPPER_PREFETCH: while it
// waits, it prefetches its first weights.
ASSERT_FLAG(HOPPER_DEPENDENT);
ASSERT_FLAG(HOPPER_PREFETCH);
static_assert(!HOPPER_DEPENDENT || !(GROUPED || ROUTED), "the first tile must be known early");

// SPLIT: several blocks each sum a part of k, and add_splits adds the parts.
ASSERT_FLAG(SPLIT);
static_assert(!SPLIT || !(GROUPED || ROUTED), "sums are split only without groups and routing");

// ROUTED: 16-bit inputs are quantised, and most blocks of channels are multiplied in FP8.
ASSERT_FLAG(ROUTED);
static_assert(!ROUTED || (HOPPER && !FP8_INPUTS), "only the Hopper path routes, from 16 bits");

// BY_BLOCKS: FP8 products are summed for 128 channels at a time, and those sums are added in FP32.
ASSERT_FLAG(BY_BLOCKS);
static_assert(BY_BLOCKS || !(ROUTED || BLOCK_SCALES), "block scales apply to each block's sum");

// SHARED_BYTES: the launch's dynamic shared memory, without what FUSED_NORM adds.
static_assert(THIN || SHARED_BYTES >= STAGES * (TILE_M + TILE_N) * TILE_K_BYTES, "too few bytes");

// ---- Tunables of the thin path

// THIN_M: the most rows of a.
static_assert(THIN_M > 0 && 16 % THIN_M == 0, "rows and their segments fill those of an mma.sync");

// THIN_WARPS: of a block. WARP_SPLIT of them take turns along the same rows of b.
static_assert(THIN_WARPS > 0 && 32 % THIN_WARPS == 0 && THIN_WARPS % WARP_SPLIT == 0,
              "the shares must be even");

// WARP_LOADS: a warp's loads side by side, in each matrix. UNROLL: its loads in flight along k.
static_assert(WARP_LOADS > 0 && UNROLL > 0, "a warp loads something");

// STREAMS_WEIGHTS: b is the first to leave the caches.
ASSERT_FLAG(STREAMS_WEIGHTS);

// FUSED_NORM: each block normalises a into its shared memory.
ASSERT_FLAG(FUSED_NORM);
static_assert(!FUSED_NORM || (THIN && NORM && !PADDED), "only the thin path fuses, aligned rows");

// ---- From the shape. HALF is the 16-bit type, f16 or bf16.

// FP8_INPUTS: a and b are FP8. BLOCK_SCALES: they have a scale for each 128 channels.
ASSERT_FLAG(FP8_INPUTS);
ASSERT_FLAG(BLOCK_SCALES);
static_assert(!FP8_INPUTS || HOPPER, "only the Hopper path multiplies FP8");
static_assert(!BLOCK_SCALES || FP8_INPUTS, "only FP8 inputs have scales");

// NORM: a's rows are normalised first. ADD_ONE: the norm's gain is one plus its weight.
ASSERT_FLAG(NORM);
ASSERT_FLAG(ADD_ONE);
static_assert(!NORM || !(FP8_INPUTS || ROUTED), "the norm's result stays in 16 bits");

// FP8_COPY: the caller also has b in FP8.
ASSERT_FLAG(FP8_COPY);

// GROUPED: b holds several experts, and each takes its own rows of a.
ASSERT_FLAG(GROUPED);

// PADDED: the inputs' rows are not aligned to 16 bytes. ALIGNED_OUTPUT: the output's rows are.
ASSERT_FLAG(PADDED);
ASSERT_FLAG(ALIGNED_OUTPUT);

// The epilogue adds a bias, applies an activation, and adds a residual. Each is optional.
ASSERT_FLAG(HAS_BIAS);
static_assert(GELU + GELU_ERF + SWIGLU <= 1, "there is at most one activation");
ASSERT_FLAG(HAS_RESIDUAL);
