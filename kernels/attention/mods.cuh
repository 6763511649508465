// Changes to scores and masks. To add one, write a function here and name it in the shape:
// `--shape score_mod=alibi,mask_mod=prefix`. The kernel and the reference both call it.
#pragma once

#include "numbers.cuh"

// What mods may read, as in the spec's argument group "mod_inputs". Its tensors are there only for
// the mods that the spec names in their "when".
struct ModInputs {
    const u16 *bias;               // [batch or 1][heads][length][keys]
    const float *decay;            // [batch][heads][keys]
    const u8 *columns, *diagonals; // [mask_row][keys]
    int length, keys;
    int by_batch, by_head;
    int radius, image_width;

    // In a mask that the whole batch or all heads may share.
    DEVICE int mask_row(int batch, int head, int heads) const {
        return by_head ? by_batch * batch * heads + head : by_batch * batch;
    }
};

// `query` and `key` count from the sequence's first key, and the last query has the last key's
// position. The rest is for indexing tensors, and is set only in the forward pass.
struct Place {
    int batch, head, heads, query, key;
    int row, origin; // along the row of the batch: the query, and the sequence's first key
    i64 column;      // and the key, in 64 bits so that nearby keys share an address
    const ModInputs *inputs;
};

// ---- A score_mod takes a score, already scaled, and gives the one that enters the softmax.

DEVICE float none(float score, Place) {
    return score;
}

constexpr float CAP = 50;

// 50 tanh(score / 50). The tanh instruction would cost a score of 50 an error of 0.02.
DEVICE float soft_cap(float score, Place) {
    return CAP - __fdividef(2 * CAP, fast_exp2(score * (2 * LOG2_E / CAP)) + 1);
}

// A penalty for distance, whose slope falls from head to head down to 2^-8.
DEVICE float alibi(float score, Place at) {
    float slope = fast_exp2(-8 * float(at.head + 1) * reciprocal(float(at.heads)));
    return score - slope * fabsf(float(at.query - at.key));
}

DEVICE float bias(float score, Place at) {
    const ModInputs &in = *at.inputs;
    u64 row = u64(in.by_batch * at.batch * at.heads + at.head) * in.length + at.row;
    return score + HALF::unpack(__ldg(in.bias + row * in.keys + at.column)).x;
}

// A forget gate. `decay` has the running sum of the gates' logarithms, so a key is weakened by all
// the gates between it and the query.
DEVICE float decay(float score, Place at) {
    const ModInputs &in = *at.inputs;
    const float *sums = in.decay + u64(at.batch * at.heads + at.head) * in.keys;
    int level = min(at.origin + max(at.query, 0), in.keys - 1);
    return score + (__ldg(sums + level) - __ldg(sums + at.column));
}

// ---- attention_backward also needs each score_mod's derivative, as NAME_slope.

#define SLOPE_NAME(mod) mod##_slope
#define SLOPE_OF(mod) SLOPE_NAME(mod)

DEVICE float none_slope(float, Place) {
    return 1;
}

DEVICE float soft_cap_slope(float score, Place at) {
    float share = soft_cap(score, at) * (1 / CAP);
    return 1 - share * share;
}

DEVICE float alibi_slope(float, Place) {
    return 1;
}

// ---- A mask_mod says whether a query sees a key that the built-in masks leave. One that reads the
// head needs `mask_by_head=1` in the shape.

DEVICE bool none(Place) {
    return true;
}

// With `causal=0`: causal, but for a prompt that every query sees.
DEVICE bool prefix(Place at) {
    return at.key < 200 || at.key <= at.query;
}

// Odd heads see only their own chunk.
DEVICE bool chunked(Place at) {
    constexpr int CHUNK = 384;
    return at.head % 2 == 0 || at.key / CHUNK == at.query / CHUNK;
}

// Near an edge the neighbourhood moves inwards, so that it keeps its 2 radius + 1 places.
DEVICE bool is_neighbour(int query, int key, int size, int radius) {
    int first = max(min(query + radius, size - 1) - 2 * radius, 0);
    return u32(key - first) <= u32(2 * radius);
}

// With `causal=0`: neighbourhood attention along a line.
DEVICE bool neighbourhood_1d(Place at) {
    return is_neighbour(at.query, at.key, at.inputs->keys, at.inputs->radius);
}

// The same in a square, where the tokens are an image's pixels, line by line.
DEVICE bool neighbourhood_2d(Place at) {
    const ModInputs &in = *at.inputs;
    int width = in.image_width, query = max(at.query, 0);
    u32 inverse = ~0U / width + 1; // dividing each key would cost twenty instructions
    int query_y = __umulhi(query, inverse), key_y = __umulhi(at.key, inverse);
    return is_neighbour(query_y, key_y, __umulhi(in.keys - 1, inverse) + 1, in.radius) &
           is_neighbour(query - query_y * width, at.key - key_y * width, width, in.radius);
}

// The keys that `columns` marks, and those at a distance behind the query that `diagonals` marks.
DEVICE bool vertical_diagonal(Place at) {
    const ModInputs &in = *at.inputs;
    u64 first = u64(in.mask_row(at.batch, at.head, at.heads)) * in.keys;
    int distance = at.query - at.key;
    return __ldg(in.columns + first + at.column) |
           (distance >= 0 ? __ldg(in.diagonals + first + distance) : 0);
}
