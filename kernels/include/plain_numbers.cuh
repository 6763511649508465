// For references: single 16-bit numbers, and reductions over a warp in FP64. No kernel shares this.
#pragma once

struct f16 {
    unsigned short bits;

    __device__ explicit f16(float value) {
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }

    __device__ operator float() const {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

struct bf16 {
    unsigned short bits;

    __device__ explicit bf16(float value) {
        asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    }

    __device__ operator float() const {
        return __uint_as_float(unsigned(bits) << 16);
    }
};

__device__ inline double warp_sum(double value) {
    for (int distance = 16; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

__device__ inline double warp_max(double value) {
    for (int distance = 16; distance; distance /= 2)
        value = fmax(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}
