// The shared memory through which the Hopper path's loading warps feed its warpgroups.
#pragma once

#include "wgmma.cuh"
#include "work.cuh"

constexpr int QUERY_SLAB = SLICE_BYTES / SLABS, KEY_SLAB = TILE_BYTES / SLABS;
static_assert(KEY_SLAB / CLUSTER % 1024 == 0, "the swizzle needs aligned slabs");

// The tiles that can be on their way at once, each with its own barriers. With SPLIT_STAGES, slots
// s and s + STAGES share a stage: an 8-bit tile takes its half, and a 16-bit tile all of it.
constexpr int SLOTS = SPLIT_STAGES ? 2 * STAGES : STAGES;

template <class Slot> DEVICE u8 *tile_in(u8 (&stages)[STAGES][TILE_BYTES], Slot slot, bool low) {
    if (!SPLIT_STAGES)
        return stages[slot];
    return stages[slot % STAGES] + (low ? slot / STAGES * LOW_TILE_BYTES : 0);
}

struct Shared {
    u8 queries[QUERY_BUFFERS][SLICES][SLICE_BYTES]; // each becomes its own output
    u8 keys[STAGES][TILE_BYTES], values[STAGES][TILE_BYTES];
    KeyTile tiles[SLOTS];     // these come with the keys
    Work work[QUERY_BUFFERS]; // and these with the queries
    int is_last[QUERY_BUFFERS];
    Barrier queries_loaded[QUERY_BUFFERS], output_written[QUERY_BUFFERS];
    Barrier keys_loaded[SLOTS], keys_free[SLOTS], values_loaded[SLOTS], values_free[SLOTS];

    DEVICE void init() {
        for (int slot = 0; slot < QUERY_BUFFERS; slot++) {
            queries_loaded[slot].init(1);
            output_written[slot].init(4 * WARPGROUPS);
        }
        for (int slot = 0; slot < SLOTS; slot++) {
            keys_loaded[slot].init(1);
            values_loaded[slot].init(1);
            keys_free[slot].init(4 * WARPGROUPS * CLUSTER);
            values_free[slot].init(4 * WARPGROUPS * CLUSTER);
        }
        fence_for_async_readers();
    }
};
static_assert(sizeof(Shared) + PARTIAL_BYTES <= SHARED_BYTES, "the spec must ask for enough");
