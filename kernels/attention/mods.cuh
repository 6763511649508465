// Changes to scores and masks. To add one, write a function here and name it in the shape:
// `--shape score_mod=alibi,mask_mod=prefix`. The kernel and the reference both call it.
#pragma once

#include "numbers.cuh"

// Positions count from the sequence's first key, and the last query has the last key's position.
struct Place {
    int batch, head, heads, query, key;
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
