// Every macro that kernel.json gives the kernel: what it means, and which values the code supports.
// The spec's constraints are tighter, because they also leave out what would be slow.
//
// The parameters that are missing here reach the kernel as arguments, grid sizes or derived macros.
// Naming one in code would make each of its values a separate compile.
#pragma once

#define ASSERT_FLAG(macro) static_assert((macro) == 0 || (macro) == 1, #macro " must be 0 or 1")

// ---- Tunables

// HOPPER: TMA and wgmma (hopper.cuh). Otherwise cp.async and mma.sync (portable.cuh).
ASSERT_FLAG(HOPPER);

// WARPGROUPS: the groups of 128 threads that compute.
static_assert(WARPGROUPS >= 1 && WARPGROUPS <= 4, "registers are shared out for 1 to 4 warpgroups");

// TILE_M: the queries of a block.
static_assert(TILE_M > 0 && TILE_M % (64 * WARPGROUPS) == 0,
              "each warpgroup takes whole slices of 64 queries");

// TILE_N: the keys of a tile.
static_assert(TILE_N > 0 && TILE_N % 16 == 0, "a 16-bit instruction sums 16 keys");
static_assert(TILE_N <= 256, "a wgmma and a TMA box span at most 256 keys");

// STAGES: the tiles of keys and values in shared memory.
static_assert(STAGES >= 2, "one tile is loaded while another is used");

// CLUSTER: the blocks that share each load of keys and values.
static_assert(CLUSTER == 1 || (HOPPER && CLUSTER == 2), "only Hopper shares loads, between two");

// PING_PONG: the warpgroups issue their products in turn.
ASSERT_FLAG(PING_PONG);
static_assert(!PING_PONG || WARPGROUPS > 1, "taking turns needs more than one warpgroup");

// OVERLAP: a tile's softmax runs during the previous tile's P·V.
ASSERT_FLAG(OVERLAP);

// HOLD_QUERIES: 16-bit queries stay in registers, and are not read again for each tile.
ASSERT_FLAG(HOLD_QUERIES);

// SPECULATE: a tile's softmax first tries the maximum so far, and is redone if that was too low.
ASSERT_FLAG(SPECULATE);

// POLYNOMIAL: how many of every eight exponentials a cubic computes.
static_assert(POLYNOMIAL >= 0 && POLYNOMIAL <= 8, "it counts out of eight");

// ROUTED: some tiles compute their scores in INT8. FP8_VALUES: those tiles also compute P·V in FP8.
ASSERT_FLAG(ROUTED);
ASSERT_FLAG(FP8_VALUES);
static_assert(!FP8_VALUES || ROUTED, "only routed tiles have FP8 values");
static_assert(!FP8_VALUES || TILE_N % 32 == 0, "an FP8 instruction sums 32 keys");

// LINEAR_EXP: the weights of FP8 tiles are linear between powers of two (linear_exp.cuh).
ASSERT_FLAG(LINEAR_EXP);
static_assert(!LINEAR_EXP || (FP8_VALUES && !HAS_SCORE_MOD), "it turns INT8 scores into FP8");

// SPLIT_STAGES: a stage holds two tiles of 8-bit keys and values.
ASSERT_FLAG(SPLIT_STAGES);
static_assert(!SPLIT_STAGES || (HOPPER && FP8_VALUES), "both must take half the room");

// GUARDED: each run chooses its routes from its own data, and checks its error.
ASSERT_FLAG(GUARDED);
static_assert(!GUARDED || FP8_VALUES, "the estimate is of INT8 scores with FP8 values");

// QUERY_BUFFERS: the stripes of queries in shared memory. The spec gives two if they fit.
static_assert(QUERY_BUFFERS == 1 || QUERY_BUFFERS == 2, "queries are single or double buffered");

// SHARED_BYTES: the launch's dynamic shared memory. Each path asserts that its layout fits.
static_assert(SHARED_BYTES > 0);

// ---- From the shape

// HEAD_DIM: the channels of a head. HALF: the 16-bit type, f16 or bf16.
static_assert(HEAD_DIM == 64 || HEAD_DIM == 128 || HEAD_DIM == 256,
              "a row is one, two or four swizzled slabs of 128 bytes");
static_assert(HEAD_DIM <= 128 || !ROUTED, "smoothing gives a lane four channels of a row");

// PACKED: a row of the batch holds several sequences.
ASSERT_FLAG(PACKED);

// INT8_CACHE: keys and values arrive in INT8.
ASSERT_FLAG(INT8_CACHE);

// WITH_LSE: each query's log-sum-exp is an output.
ASSERT_FLAG(WITH_LSE);

// SURVEYED: survey_mask has marked the hidden tiles.
ASSERT_FLAG(SURVEYED);

// MASK_BLOCK: the queries and keys in a block of the block mask, or 0 if there is none.
static_assert(MASK_BLOCK % TILE_N == 0 && MASK_BLOCK % (TILE_M * CLUSTER) == 0,
              "a tile lies in one block of the mask");
static_assert(!MASK_BLOCK || !SURVEYED, "a block mask takes the survey's place");

// SCORE_MOD and MASK_MOD name functions in mods.cuh. These say which are not `none`.
ASSERT_FLAG(HAS_SCORE_MOD);
ASSERT_FLAG(HAS_MASK_MOD);

// These say which mods read ModInputs. Such a mod never gets a key past the end.
ASSERT_FLAG(SCORE_MOD_READS);
ASSERT_FLAG(MASK_MOD_READS);

// SOFT_CAP: the score_mod is `soft_cap`, which has a faster form in cap.cuh.
ASSERT_FLAG(SOFT_CAP);
