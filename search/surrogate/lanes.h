// Four floats at once, for the loops that visit every candidate.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { LANES = 4 };
typedef float Lanes __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t LaneBits __attribute__((vector_size(LANES * sizeof(float))));

static inline size_t lane_blocks(size_t count) {
    return (count + LANES - 1) / LANES;
}

static inline Lanes lanes_abs(Lanes x) {
    return (Lanes)((LaneBits)x & INT32_MAX);
}

// min(|x|, 1)
static inline Lanes lanes_gap(Lanes x) {
    Lanes size = lanes_abs(x), one = {1, 1, 1, 1};
    LaneBits small = size < one;
    return (Lanes)(((LaneBits)size & small) | ((LaneBits)one & ~small));
}

// Four sums at a time, so that no addition waits for the one before.
static inline Lanes lanes_dot(const Lanes *vectors, const float *factors, size_t count) {
    Lanes a = {0}, b = {0}, c = {0}, d = {0};
    size_t i = 0;
    for (; i + 4 <= count; i += 4) {
        a += vectors[i] * factors[i];
        b += vectors[i + 1] * factors[i + 1];
        c += vectors[i + 2] * factors[i + 2];
        d += vectors[i + 3] * factors[i + 3];
    }
    for (; i < count; i++)
        a += vectors[i] * factors[i];
    return a + b + c + d;
}
