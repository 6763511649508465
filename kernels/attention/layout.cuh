// The sizes and formats that all of attention's launches agree on.
#pragma once

#include "config.cuh"
#include "heads.cuh"

// A stripe is the queries that visit the same key tiles together: those of a block, or a cluster.
constexpr int STRIPE = TILE_M * CLUSTER;

// A warpgroup takes one or two slices of 64 queries.
constexpr int SLICES = TILE_M / WARPGROUP_ROWS, OWN_SLICES = SLICES / WARPGROUPS;
constexpr int SLICE_BYTES = WARPGROUP_ROWS * ROW_BYTES;

#define FOR_OWN_SLICES(s) _Pragma("unroll") for (int s = 0; s < OWN_SLICES; s++)

// Tiles of 16-bit keys and values are swizzled in shared memory. 8-bit ones are stored whole,
// as the strips that the tensor cores read: for keys a row is a key, and for
// values it is a channel, since 8-bit operands cannot be transposed.
constexpr int TILE_BYTES = TILE_N * ROW_BYTES, LOW_TILE_BYTES = TILE_N * HEAD_DIM;

// Within a strip of values, keys are in the order in which a thread's scores lie in its registers,
// so that probabilities need no shuffle.
DEVICE constexpr int key_in_strip(int byte) {
    return byte / 4 * 2 + byte % 2 + byte / 2 % 2 * 8;
}

// For four channels of a key/value head. In real models a few channels hold a large constant in the
// keys, or are far louder in the queries, and would use up INT8's range. Smoothed, a query and a
// key have the same product less `dot(query, mean)`.
struct Smoothing {
    float4 mean, balance;
    float4 mean_query; // smoothed and scaled: its product with a smoothed key is that key's *pull*

    DEVICE float4 of_query(float4 query) const {
        return query * balance;
    }

    DEVICE float4 of_key(float4 key) const {
        return (key - mean) * float4{reciprocal(balance.x), reciprocal(balance.y),
                                     reciprocal(balance.z), reciprocal(balance.w)};
    }
};

// FP8 values have one scale a head. Its largest magnitude is found in one part for each lane.
constexpr int VALUE_PARTS = 32;

DEVICE float value_scale(const float *v_maxima, int kv_head) {
    float largest = lanes_max<32>(v_maxima[kv_head * VALUE_PARTS + lane()]);
    return scale_for(GUARDED ? 2 * largest : largest,
                     LARGEST_E4M3); // less their mean, values may double
}

// If GUARDED, FP8 products sum at most this many keys before their sum is set aside.
constexpr int SUMMED_KEYS = 1024, PARTIAL_BYTES = GUARDED ? TILE_M * ROW_BYTES : 0;

// routes[batch][head][stripe][word]: bit g % 32 of word g / 32 is set if group g of adjacent key
// tiles stays in 16 bits.
DEVICE int route_words(int kv_length, int group_tiles) {
    return ceil_div(ceil_div(kv_length, TILE_N), 32 * group_tiles);
}

// survey[batch][head][stripe][key tile]: how much of the tile the mask leaves.
enum Visibility : u8 { HIDDEN, PARTIAL, CLEAR };
