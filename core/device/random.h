// Counter-based random numbers: a seed and an index decide a value, so elements can be drawn in any
// order, on the host or on the GPU. Compiled by NVRTC too, after element.h.
#pragma once

#ifndef __CUDACC__
#include "core/device/element.h"
#endif

typedef enum {
    DISTRIBUTION_NORMAL,
    DISTRIBUTION_UNIFORM,
    DISTRIBUTION_LAPLACE,
    DISTRIBUTION_STUDENT_T,
    DISTRIBUTION_LOGNORMAL,
    DISTRIBUTION_CONSTANT,
} DistributionKind;

// A value is offset + scale * x, where x is drawn from the kind's standard form.
typedef struct {
    DistributionKind kind;
    double offset, scale;
    double shape; // Student's degrees of freedom, or the log-normal's sigma
} Distribution;

// SplitMix64's finaliser: a bijection in which every input bit affects every output bit.
PORTABLE Bits random_mix(Bits x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
    return x ^ x >> 31;
}

PORTABLE Bits random_bits(Bits seed, Bits index) {
    return random_mix(random_mix(seed) + (index + 1) * 0x9e3779b97f4a7c15ULL);
}

// Strictly between 0 and 1.
PORTABLE double random_unit(Bits seed, Bits index) {
    return ((double)(random_bits(seed, index) >> 12) + 0.5) * power_of_two(-52);
}

PORTABLE double random_standard(const Distribution *from, Bits seed, Bits index) {
    double u = random_unit(seed, 2 * index), v = random_unit(seed, 2 * index + 1);
    double angle = 6.283185307179586 * v;
    switch (from->kind) {
    case DISTRIBUTION_NORMAL: return sqrt(-2 * log(u)) * cos(angle);
    case DISTRIBUTION_UNIFORM: return u;
    case DISTRIBUTION_LAPLACE: return log(u / v);
    case DISTRIBUTION_STUDENT_T:
        return sqrt(from->shape * (pow(u, -2 / from->shape) - 1)) * cos(angle);
    case DISTRIBUTION_LOGNORMAL: return exp(from->shape * sqrt(-2 * log(u)) * cos(angle));
    default: return 0;
    }
}

PORTABLE double random_value(const Distribution *from, Bits seed, Bits index) {
    return from->offset + from->scale * random_standard(from, seed, index);
}

// The parts of a complex element are drawn independently. A constant is real.
PORTABLE void random_store(void *tensor, ElementType type, Bits index, const Distribution *from,
                           Bits seed) {
    bool is_drawn = from->kind != DISTRIBUTION_CONSTANT;
    double value = random_value(from, seed, index * (Bits)type_parts(type));
    if (from->kind == DISTRIBUTION_UNIFORM && !type_is_float(type))
        value = floor(value);
    if (is_drawn && type == TYPE_BOOL)
        value = value > 0;
    element_store_complex(
        tensor, type, index, value,
        is_drawn && type_is_complex(type) ? random_value(from, seed, 2 * index + 1) : 0);
}
