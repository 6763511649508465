// Number formats and warp reductions. These use PTX directly, so that kernels need none of the
// toolkit's headers.
#pragma once

#define DEVICE __device__ __forceinline__

using u8 = unsigned char;
using u32 = unsigned;
using u64 = unsigned long long;
using f16 = unsigned short; // the bits
using f16x2 = unsigned;     // the first in the low half

constexpr u32 ALL_LANES = ~0U;
constexpr float LOG2_E = 1.4426950408889634f;
constexpr float LARGEST_E4M3 = 448;

DEVICE float negative_infinity() {
    return __uint_as_float(0xff800000U);
}

DEVICE int ceil_div(int a, int b) {
    return (a + b - 1) / b;
}

DEVICE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float from_f16(f16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE float2 from_f16x2(f16x2 pair) {
    return {from_f16(f16(pair)), from_f16(f16(pair >> 16))};
}

DEVICE f16x2 to_f16x2(float first, float second) {
    f16x2 pair;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
    return pair;
}

DEVICE float largest_magnitude(f16x2 pair) {
    float2 values = from_f16x2(pair);
    return fmaxf(fabsf(values.x), fabsf(values.y));
}

DEVICE u32 to_e4m3x4(float a, float b, float c, float d) {
    u32 four;
    asm("{ .reg .b16 low, high;\n"
        "  cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
        "  cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
        "  mov.b32 %0, {low, high}; }"
        : "=r"(four)
        : "f"(a), "f"(b), "f"(c), "f"(d));
    return four;
}

// Four halves, times `factor`, as signed bytes. The products must lie within ±127.
DEVICE u32 to_i8x4(f16x2 first, f16x2 second, float factor) {
    float2 a = from_f16x2(first), b = from_f16x2(second);
    u32 low = __byte_perm(__float2int_rn(a.x * factor), __float2int_rn(a.y * factor), 0x40);
    u32 high = __byte_perm(__float2int_rn(b.x * factor), __float2int_rn(b.y * factor), 0x40);
    return __byte_perm(low, high, 0x5410);
}

// Over each aligned group of LANES lanes.
template <int LANES> DEVICE float lanes_max(float value) {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

template <int LANES> DEVICE float lanes_sum(float value) {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        value += __shfl_xor_sync(ALL_LANES, value, distance);
    return value;
}
