// Element types, and reading and writing one element. NVRTC compiles this file too, so that the
// host and the GPU agree to the bit; that is why it includes nothing there.
#pragma once

#ifdef __CUDACC__
#define PORTABLE static __device__ inline
#else
#include <math.h>
#include <stdbool.h>
#include <string.h>
#define PORTABLE static inline
#endif

typedef enum {
    TYPE_F64,
    TYPE_F32,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F8E4M3,
    TYPE_F8E5M2,
    TYPE_I8,
    TYPE_I16,
    TYPE_I32,
    TYPE_I64,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_BOOL, // one byte
    TYPE_C32,  // these three hold a real part and then an imaginary one
    TYPE_C64,
    TYPE_C128,
} ElementType;

typedef unsigned long long Bits;

PORTABLE bool type_is_complex(ElementType type) {
    return type >= TYPE_C32;
}

PORTABLE bool type_is_float(ElementType type) {
    return type < TYPE_I8 || type_is_complex(type);
}

// A complex element is two parts of this type. Any other is its own one part.
PORTABLE ElementType type_of_part(ElementType type) {
    return type == TYPE_C32    ? TYPE_F16
           : type == TYPE_C64  ? TYPE_F32
           : type == TYPE_C128 ? TYPE_F64
                               : type;
}

PORTABLE int type_parts(ElementType type) {
    return type_is_complex(type) ? 2 : 1;
}

PORTABLE int type_size(ElementType type) {
    if (type_is_complex(type))
        return 4 << (type - TYPE_C32);
    if (!type_is_float(type))
        return 1 << (type - TYPE_I8) % 4;
    return type == TYPE_F64 ? 8 : type == TYPE_F32 ? 4 : type <= TYPE_BF16 ? 2 : 1;
}

// The stored bits of a floating-point type's significand.
PORTABLE int type_mantissa(ElementType type) {
    switch (type_of_part(type)) {
    case TYPE_F64: return 52;
    case TYPE_F32: return 23;
    case TYPE_F16: return 10;
    case TYPE_BF16: return 7;
    case TYPE_F8E4M3: return 3;
    default: return 2;
    }
}

PORTABLE double double_from_bits(Bits bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

PORTABLE double power_of_two(int exponent) {
    return double_from_bits((Bits)(exponent + 1023) << 52);
}

// The 8- and 16-bit floats share one layout: sign, exponent, mantissa.

PORTABLE int small_float_bias(ElementType type) {
    return type == TYPE_BF16 ? 127 : type == TYPE_F8E4M3 ? 7 : 15;
}

// The bits of the largest finite value. E4M3 has no infinity, and one NaN of each sign.
PORTABLE Bits small_float_largest(ElementType type) {
    if (type == TYPE_F8E4M3)
        return 0x7e;
    return ((Bits)(2 * small_float_bias(type) + 1) << type_mantissa(type)) - 1;
}

PORTABLE double small_float_decode(ElementType type, Bits bits) {
    int mantissa = type_mantissa(type);
    Bits sign = 1ULL << (8 * type_size(type) - 1), magnitude = bits & (sign - 1);
    Bits fraction = magnitude & ((1ULL << mantissa) - 1);
    int exponent = (int)(magnitude >> mantissa);
    double value = (double)(exponent ? fraction | 1ULL << mantissa : fraction) *
                   power_of_two((exponent ? exponent : 1) - small_float_bias(type) - mantissa);
    if (magnitude > small_float_largest(type))
        value = double_from_bits(0x7ffULL << 52 | fraction);
    return bits & sign ? -value : value;
}

// Rounds to nearest even, and saturates. An infinity stays one, where the type has it.
PORTABLE Bits small_float_encode(ElementType type, double value) {
    int mantissa = type_mantissa(type), least_exponent = 1 - small_float_bias(type);
    Bits sign = 1ULL << (8 * type_size(type) - 1), wide;
    memcpy(&wide, &value, sizeof wide);
    if (isnan(value))
        return sign - 1;
    if (isinf(value) && type != TYPE_F8E4M3)
        return (wide >> 63 ? sign : 0) | (small_float_largest(type) + 1);
    double magnitude = fmin(fabs(value), small_float_decode(type, small_float_largest(type)));
    int exponent = magnitude < power_of_two(least_exponent) ? least_exponent : ilogb(magnitude);
    // A significand that rounds up to 2 carries into the exponent field, which is just right.
    Bits significand = (Bits)rint(magnitude * power_of_two(mantissa - exponent));
    return (wide >> 63 ? sign : 0) |
           (((Bits)(exponent - least_exponent) << mantissa) + significand);
}

// The next three take no complex type; pass that of its parts.

PORTABLE Bits element_bits(const void *tensor, ElementType type, Bits index) {
    switch (type_size(type)) {
    case 1: return ((const unsigned char *)tensor)[index];
    case 2: return ((const unsigned short *)tensor)[index];
    case 4: return ((const unsigned *)tensor)[index];
    default: return ((const Bits *)tensor)[index];
    }
}

PORTABLE double element_decode(ElementType type, Bits bits) {
    if (type == TYPE_F64)
        return double_from_bits(bits);
    if (type == TYPE_F32) {
        unsigned narrow = (unsigned)bits;
        float value;
        memcpy(&value, &narrow, sizeof value);
        return value;
    }
    if (type_is_float(type))
        return small_float_decode(type, bits);
    int unused = (64 - 8 * type_size(type)) % 64;
    return type >= TYPE_U8 ? (double)bits : (double)((long long)(bits << unused) >> unused);
}

// Integers round to nearest even, and saturate.
PORTABLE Bits element_encode(ElementType type, double value) {
    if (type == TYPE_BOOL)
        return value != 0;
    if (type == TYPE_F64) {
        Bits bits;
        memcpy(&bits, &value, sizeof bits);
        return bits;
    }
    if (type == TYPE_F32) {
        float narrow = (float)value;
        unsigned bits;
        memcpy(&bits, &narrow, sizeof bits);
        return bits;
    }
    if (type_is_float(type))
        return small_float_encode(type, value);
    int width = 8 * type_size(type) - (type < TYPE_U8);
    double whole = rint(fmax(value, type < TYPE_U8 ? -power_of_two(width) : 0));
    if (whole >= power_of_two(width))
        return ~0ULL >> (64 - width);
    return whole < 0 ? (Bits)(long long)whole : (Bits)whole;
}

// Of a complex element, the real part.
PORTABLE double element_load(const void *tensor, ElementType type, Bits index) {
    ElementType part = type_of_part(type);
    return element_decode(part, element_bits(tensor, part, index * (Bits)type_parts(type)));
}

PORTABLE double element_load_imaginary(const void *tensor, ElementType type, Bits index) {
    return type_is_complex(type) ? element_load(tensor, type_of_part(type), 2 * index + 1) : 0;
}

PORTABLE void part_store(void *tensor, ElementType type, Bits index, double value) {
    Bits bits = element_encode(type, value);
    switch (type_size(type)) {
    case 1: ((unsigned char *)tensor)[index] = (unsigned char)bits; break;
    case 2: ((unsigned short *)tensor)[index] = (unsigned short)bits; break;
    case 4: ((unsigned *)tensor)[index] = (unsigned)bits; break;
    default: ((Bits *)tensor)[index] = bits; break;
    }
}

// A real type drops the imaginary part.
PORTABLE void element_store_complex(void *tensor, ElementType type, Bits index, double real,
                                    double imaginary) {
    part_store(tensor, type_of_part(type), index * (Bits)type_parts(type), real);
    if (type_is_complex(type))
        part_store(tensor, type_of_part(type), 2 * index + 1, imaginary);
}

PORTABLE void element_store(void *tensor, ElementType type, Bits index, double value) {
    element_store_complex(tensor, type, index, value, 0);
}

PORTABLE void element_convert(void *to, ElementType to_type, const void *from,
                              ElementType from_type, Bits index) {
    element_store_complex(to, to_type, index, element_load(from, from_type, index),
                          element_load_imaginary(from, from_type, index));
}
