// The memory between the Hopper path's loading warp and its computing warpgroups.
#pragma once

#include "schedule.cuh"
#include "wgmma.cuh"

constexpr int WARPS = 4 * WARPGROUPS; // that compute
constexpr int SLABS = TILE_K_BYTES / SLAB_ROW_BYTES;
constexpr bool SCALED_BY_BLOCK = BLOCK_SCALES || ROUTED;
constexpr int SCALED_COLUMNS = 32; // a tile starts at a multiple of this, so these share a scale
static_assert(!SCALED_BY_BLOCK || SLABS == 1, "a stage has one set of scales");
static_assert(TILE_M + TILE_N >= WARPGROUP_ROWS, "a tile of under 64 rows is read on into b's");

struct Slab {
    u8 a[TILE_M * SLAB_ROW_BYTES], b[TILE_N * SLAB_ROW_BYTES];
};

struct Scales {
    float rows[TILE_M < WARPGROUP_ROWS ? WARPGROUP_ROWS : TILE_M], columns[256 / SCALED_COLUMNS];
};

// A warp's output leaves in boxes of 16 rows.
constexpr int BOX_COLUMNS = TILE_COLUMNS % 64 ? 32 : 64, BOX_BYTES = 16 * BOX_COLUMNS * 2;

struct Shared {
    Slab stages[STAGES][SLABS];
#if STORE_BOXES
    u8 boxes[WARPS][STORE_BOXES][BOX_BYTES];
#endif
    Barrier loaded[STAGES], free[STAGES];
    Scales scales[SCALED_BY_BLOCK ? STAGES : 1];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the spec's shared_bytes is too small");
