// The sizes and formats that all of the launches agree on.
#pragma once

#include "config.cuh"
#include "fragments.cuh"
#include "heads.cuh"

constexpr int TILE_N = WARPGROUPS * WARPGROUP_ROWS; // the keys of a block
constexpr int KEY_TILE_BYTES = TILE_N * ROW_BYTES, QUERY_TILE_BYTES = TILE_M * ROW_BYTES;

// Weights are computed this many times too large, so that FP16 keeps those of a long row.
constexpr int WEIGHT_BITS = 10;
constexpr float WEIGHT_UNIT = 1.0f / (1 << WEIGHT_BITS);

// What a tile needs to know of each query. A score s has the weight w = 2^(s log2(e) + bias), and
// the gradient w (grad_o · v WEIGHT_UNIT + offset).
struct alignas(16) Statistics {
    float biases[TILE_M], offsets[TILE_M];

    // Within each 16 queries, the four of a thread's columns are adjacent.
    static DEVICE int place(int query) {
        return query / 16 * 16 + query % 8 / 2 * 4 + query / 8 % 2 * 2 + query % 2;
    }
};

// grad_q is summed in FP32 and transposed: a tile is cut into parts of 64 channels by PART_QUERIES
// queries, each of which one warpgroup computes.
constexpr int PARTS = SLABS > WARPGROUPS ? SLABS : WARPGROUPS;
constexpr int PART_QUERIES = TILE_M * SLABS / PARTS, PART_REGISTERS = PART_QUERIES / 2;
static_assert(PART_QUERIES % 16 == 0);

DEVICE int slab_of_part(int part) {
    return part % SLABS;
}

DEVICE int first_query_of_part(int part) {
    return part / SLABS * PART_QUERIES;
}

// A part lies in memory as it does in the registers, so that a warp's additions fill whole lines.
struct alignas(16) Part {
    static constexpr int WIDTH = HOPPER ? 4 : 1; // of one atomic addition
    float sums[PART_REGISTERS / WIDTH][WARPGROUP_THREADS][WIDTH];

    // The thread's accumulator i.
    DEVICE float *own(int i) {
        return &sums[i / WIDTH][threadIdx.x % WARPGROUP_THREADS][i % WIDTH];
    }
};

// The scratch tensors. A tile is numbered over all heads of the batch.
struct Scratch {
    Statistics *statistics; // [tile]
    Part *parts;            // [tile][PARTS]
    u32 *turns;             // [tile][PARTS]: with IN_ORDER, how many blocks have added to the part
    u32 *started;           // with IN_ORDER, how many blocks have started
    float *shares;          // [split][2][kv head][key][channel]: of grad_k and grad_v, if IS_SPLIT
};
