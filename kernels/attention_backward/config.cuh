// Every macro that kernel.json gives the kernel: what it means, and which values the code supports.
// The spec's constraints are tighter, because they also leave out what would be slow.
#pragma once

#define ASSERT_FLAG(macro) static_assert((macro) == 0 || (macro) == 1, #macro " must be 0 or 1")

// ---- Tunables

// HOPPER: TMA and wgmma (hopper.cuh). Otherwise cp.async and mma.sync (portable.cuh).
ASSERT_FLAG(HOPPER);

// WARPGROUPS: the groups of 128 threads that compute. Each has 64 of a block's keys.
static_assert(WARPGROUPS == 2 || (WARPGROUPS == 1 && !HOPPER), "Hopper has two warpgroups");

// TILE_M: the queries of a tile.
static_assert(TILE_M > 0 && TILE_M % 16 == 0, "an instruction sums 16 queries");
static_assert(TILE_M <= 128, "a mask has 32 bits for a thread's share of a row");

// STAGES: the tiles of queries and of their output's gradient in shared memory.
static_assert(STAGES >= 2, "one tile is loaded while another is used");

// HELD: how many of a warpgroup's left operands stay in registers: none, its values, or also its
// keys.
static_assert(HELD >= 0 && HELD <= 2);

// IN_ORDER: blocks add to a tile of grad_q in the order of their keys, and the first one stores.
ASSERT_FLAG(IN_ORDER);

// BULK_SUMS: grad_q is added from shared memory by the copy engine, and not from registers.
ASSERT_FLAG(BULK_SUMS);
static_assert(!HOPPER || BULK_SUMS || !IN_ORDER, "on Hopper the adding warps keep the order");

// PING_PONG: the warpgroups issue their products in turn.
ASSERT_FLAG(PING_PONG);

// ROUND_FIRST: the scores' gradient uses the 16-bit weights, so the FP32 ones need no registers.
ASSERT_FLAG(ROUND_FIRST);
static_assert(!ROUND_FIRST || !HAS_SCORE_MOD, "a score_mod's slope is kept in the FP32 weights");

// EARLY_DV: the product for grad_v starts before the scores' gradient is computed.
ASSERT_FLAG(EARLY_DV);

// LATE_DQ: the product for grad_q follows the one for grad_k.
ASSERT_FLAG(LATE_DQ);

// IS_SPLIT: several blocks share the heads that read one tile of keys.
ASSERT_FLAG(IS_SPLIT);

// SHARED_BYTES: the launch's dynamic shared memory. Each path asserts that its layout fits.
static_assert(SHARED_BYTES > 0);

// ---- From the shape

// HEAD_DIM: the channels of a head. HALF: the 16-bit type, f16 or bf16.
static_assert(HEAD_DIM == 64 || HEAD_DIM == 128, "a row is one or two swizzled slabs of 128 bytes");

// PACKED: a row of the batch holds several sequences.
ASSERT_FLAG(PACKED);

// SCORE_MOD and MASK_MOD name functions in attention's mods.cuh. These say which are
// not `none`.
ASSERT_FLAG(HAS_SCORE_MOD);
ASSERT_FLAG(HAS_MASK_MOD);
