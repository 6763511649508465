// Conversions of single numbers. The packing code is plain C, so that it can be tested on a CPU.
#pragma once

#ifdef __CUDACC__
#include "numbers.cuh"
#define SCALAR static __device__

SCALAR float from_half(unsigned short bits, int is_bf16) {
    return is_bf16 ? bf16::unpack(bits).x : f16::unpack(bits).x;
}

SCALAR unsigned short to_half(float value, int is_bf16) {
    return is_bf16 ? bf16::pack(value, 0) : f16::pack(value, 0);
}

SCALAR float not_a_number() {
    return __uint_as_float(0x7fc00000);
}
#else
#include <math.h>
#include <string.h>
#define SCALAR static inline

SCALAR float from_half(unsigned short bits, int is_bf16) {
    unsigned high = (unsigned)bits << 16;
    float wide;
    _Float16 narrow;
    memcpy(&wide, &high, sizeof wide);
    memcpy(&narrow, &bits, sizeof narrow);
    return is_bf16 ? wide : (float)narrow;
}

SCALAR unsigned short to_half(float value, int is_bf16) {
    _Float16 narrow = (_Float16)value;
    unsigned wide;
    unsigned short bits;
    memcpy(&wide, &value, sizeof wide);
    memcpy(&bits, &narrow, sizeof bits);
    return is_bf16 ? (unsigned short)((wide + 0x7fff + (wide >> 16 & 1)) >> 16) : bits;
}

SCALAR float not_a_number(void) {
    return NAN;
}
#endif

// Rounded to nearest even, and saturated. Subnormals share the lowest binade's spacing.
SCALAR unsigned to_e4m3(float value) {
    float magnitude = fminf(fabsf(value), 448);
    int exponent = ilogbf(fmaxf(magnitude, 0x1p-6f));
    return (value < 0 ? 128U : 0) + (unsigned)(8 * (exponent + 6)) +
           (unsigned)rintf(ldexpf(magnitude, 3 - exponent));
}
