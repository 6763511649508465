// What the attention kernel and the launches that prepare for it must agree on.
//
// The spec defines TILE_M and TILE_N (queries and keys of a tile), STAGES, PING_PONG, INT8_SCORES
// (some tiles may be low precision) and FP8_VALUES (those tiles also take FP8 for P·V).
#pragma once

#include "numbers.cuh"

constexpr int HEAD_DIM = 128;

// routes[query tile][word]: bit j % 32 of word j / 32 is set if key tile j stays in FP16.
DEVICE int route_words(int length) {
    return ceil_div(ceil_div(length, TILE_N), 32);
}

DEVICE int key_tiles_seen(int query_tile, int length, bool causal) {
    return ceil_div(causal ? min(length, (query_tile + 1) * TILE_M) : length, TILE_N);
}

// A scale is never zero, so that a masked score stays minus infinity when multiplied by it.
DEVICE float scale_for(float largest_magnitude, float largest_code) {
    return fmaxf(largest_magnitude, 1e-8f) / largest_code;
}

// FP8 values have one scale a head. Its largest magnitude is found in this many parts.
constexpr int VALUE_PARTS = 32;

DEVICE float value_scale(const float *value_maxima, int kv_head) {
    return scale_for(lanes_max<32>(value_maxima[kv_head * VALUE_PARTS + threadIdx.x % 32]),
                     LARGEST_E4M3);
}

// 8-bit operands cannot be transposed by wgmma, so FP8 values are stored as it reads them: for each
// strip of 16 keys, for each channel, 16 bytes. Within a strip the keys are in the order in which a
// thread's scores lie in its registers, so that probabilities need no shuffle.
constexpr int STRIP_KEYS = 16;

DEVICE constexpr int key_in_strip(int position) {
    return position / 4 * 2 + position % 2 + position / 2 % 2 * 8;
}
