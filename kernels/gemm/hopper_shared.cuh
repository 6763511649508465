// The memory between the Hopper path's loading warp and its computing warpgroups.
#pragma once

#include "schedule.cuh"
#include "wgmma.cuh"

constexpr int WARPS = 4 * WARPGROUPS; // that compute
constexpr int SLABS = TILE_K_BYTES / SLAB_ROW_BYTES;
// A tile starts at a multiple of this, so these columns share a scale.
constexpr int SCALED_COLUMNS = TILE_COLUMNS % 64            ? 32
                               : TILE_COLUMNS % SCALE_BLOCK ? 64
                                                            : SCALE_BLOCK;
static_assert(TILE_COLUMNS % 32 == 0 || !(SCALED_BY_BLOCK || STORE_BOXES), "these span 32 columns");

struct Slab {
    u8 a[TILE_M * SLAB_ROW_BYTES], b[TILE_N * SLAB_ROW_BYTES];
};

// The rows' scales start at the multiple of 4 at or before the tile's first row.
struct alignas(16) Scales {
    float rows[(TILE_M < WARPGROUP_ROWS ? WARPGROUP_ROWS : TILE_M) + 4], columns[8];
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
