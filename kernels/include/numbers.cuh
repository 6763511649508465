// Number formats and warp reductions. These use PTX directly, so that kernels need none of the
// toolkit's headers.
#pragma once

#define DEVICE __device__ __forceinline__

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

constexpr u32 ALL_LANES = ~0U;
constexpr int WARPGROUP_THREADS = 128, WARPGROUP_ROWS = 64; // four warps, with 16 rows each
constexpr float LOG2_E = 1.4426950408889634f, LN_2 = 0.6931471805599453f;
constexpr float LARGEST_I8 = 127, LARGEST_E4M3 = 448;

DEVICE u32 lane() {
    return threadIdx.x % 32;
}

DEVICE float negative_infinity() {
    return __uint_as_float(0xff800000U);
}

DEVICE constexpr int ceil_div(int a, int b) {
    return (a + b - 1) / b;
}

// Bits that look random, and are the same for the same arguments.
DEVICE u32 scramble(u32 seed, u32 value) {
    u32 bits = (seed ^ seed >> 15) * 0x9e3779b1U + value;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

DEVICE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Within two roundings, and with no call for special cases.
DEVICE float reciprocal(float x) {
    return __fdividef(1, x);
}

// 2^(x * scale + bias) within 1e-4, without the special-function unit. The exponent is mapped onto
// [0, 1], where a multiply-add clamps for free; the result is zero at 2^-127 and below.
DEVICE float polynomial_exp2(float x, float scale, float bias) {
    constexpr float RANGE = 254, ROUNDER = 0x1.8p23f; // adding it leaves an integer in the low bits
    float place = __saturatef(fmaf(x, scale * (1 / RANGE), fmaf(bias, 1 / RANGE, 0.5f)));
    float rounded = fmaf(place, RANGE, ROUNDER);
    float rest = fmaf(place, RANGE, ROUNDER - rounded);
    float cubic =
        fmaf(fmaf(fmaf(0.05517177f, rest, 0.24261137f), rest, 0.69326097f), rest, 0.99992803f);
    return cubic * __uint_as_float(__float_as_uint(rounded) << 23);
}

// The 16-bit formats, as pairs in a word with the first in its low half.
struct f16 {
    static constexpr bool IS_BF16 = false;

    static DEVICE float2 unpack(u32 pair) {
        float2 values;
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2;\n"
            "  cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
            : "=f"(values.x), "=f"(values.y)
            : "r"(pair));
        return values;
    }

    static DEVICE u32 pack(float first, float second) {
        u32 pair;
        asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
        return pair;
    }
};

struct bf16 {
    static constexpr bool IS_BF16 = true;

    static DEVICE float2 unpack(u32 pair) {
        return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000U)};
    }

    static DEVICE u32 pack(float first, float second) {
        u32 pair;
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second));
        return pair;
    }
};

template <class Half> DEVICE float4 unpack_four(uint2 pairs) {
    float2 first = Half::unpack(pairs.x), second = Half::unpack(pairs.y);
    return {first.x, first.y, second.x, second.y};
}

DEVICE float4 operator-(float4 a, float4 b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
}

DEVICE float4 operator+(float4 a, float4 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
}

DEVICE float4 operator*(float4 a, float4 b) {
    return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w};
}

DEVICE float4 operator*(float4 a, float factor) {
    return {a.x * factor, a.y * factor, a.z * factor, a.w * factor};
}

DEVICE float dot(float4 a, float4 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}

DEVICE float largest_magnitude(float4 a) {
    return fmaxf(fmaxf(fabsf(a.x), fabsf(a.y)), fmaxf(fabsf(a.z), fabsf(a.w)));
}

// A scale is never zero, so that minus infinity stays so when multiplied by it.
DEVICE float scale_for(float largest_magnitude, float largest_code) {
    return fmaxf(largest_magnitude, 1e-8f) * (1 / largest_code);
}

// The code that sm_89's conversion gives: rounded to nearest even, and saturated.
DEVICE u32 to_e4m3_by_arithmetic(float value) {
    float magnitude = fminf(fabsf(value), LARGEST_E4M3);
    // Adding 2^20 times the binade leaves three bits of fraction. Subnormals share one binade.
    float rounder =
        fmaxf(__uint_as_float(__float_as_uint(magnitude) & 0x7f800000U), 0x1p-6f) * 0x1p20f;
    u32 eighths = __float_as_uint(magnitude + rounder) - __float_as_uint(rounder);
    u32 binades = (__float_as_uint(rounder) - __float_as_uint(0x1p14f)) >> 23;
    return isnan(value) ? 0x7f : (__float_as_uint(value) >> 31 << 7) + 8 * binades + eighths;
}

DEVICE u32 to_e4m3x4(float4 values) {
#if __CUDA_ARCH__ >= 890
    u32 four;
    asm("{ .reg .b16 low, high;\n"
        "  cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
        "  cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n"
        "  mov.b32 %0, {low, high}; }"
        : "=r"(four)
        : "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w));
    return four;
#else
    return to_e4m3_by_arithmetic(values.x) | to_e4m3_by_arithmetic(values.y) << 8 |
           to_e4m3_by_arithmetic(values.z) << 16 | to_e4m3_by_arithmetic(values.w) << 24;
#endif
}

// The values must lie within ±127.
DEVICE u32 to_i8x4(float4 values) {
    auto rounded = [](float value) { return __float_as_uint(value + 0x1.8p23f); };
    return __byte_perm(__byte_perm(rounded(values.x), rounded(values.y), 0x40),
                       __byte_perm(rounded(values.z), rounded(values.w), 0x40), 0x5410);
}

DEVICE float4 from_i8x4(u32 four) {
    auto byte = [&](int i) { return float(int(four << (24 - 8 * i)) >> 24); };
    return {byte(0), byte(1), byte(2), byte(3)};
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

// Exchanges words within each four lanes, as if they were the rows of a matrix to transpose.
DEVICE void transpose_in_quads(u32 (&words)[4]) {
#pragma unroll
    for (int distance = 1; distance <= 2; distance *= 2)
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (!(i & distance)) {
                bool is_upper = lane() & distance;
                u32 &low = words[i], &high = words[i + distance];
                u32 taken = __shfl_xor_sync(ALL_LANES, is_upper ? low : high, distance);
                low = is_upper ? taken : low;
                high = is_upper ? high : taken;
            }
}

// Shows the compiler that a warp agrees on a value, so that it can stay in a uniform register.
DEVICE int warp_uniform(int value) {
    return __shfl_sync(ALL_LANES, value, 0);
}
