// An INT8 cache is widened once, before attention: the tensor cores cannot multiply 16-bit
// probabilities by 8-bit values, and each tile is read by every stripe of every head that shares
// it.
#pragma once

#include "layout.cuh"

// A thread takes eight codes. Each token of each head has its own scale.
extern "C" __global__ void widen_cache(uint4 *__restrict__ wide, const uint2 *__restrict__ codes,
                                       const float *__restrict__ scales, long long tokens) {
    u64 piece = u64(blockIdx.x) * blockDim.x + threadIdx.x, token = piece / (HEAD_DIM / 8);
    if (token >= tokens)
        return;
    uint2 eight = codes[piece];
    float4 a = from_i8x4(eight.x) * scales[token], b = from_i8x4(eight.y) * scales[token];
    wide[piece] = {Half::pack(a.x, a.y), Half::pack(a.z, a.w), Half::pack(b.x, b.y),
                   Half::pack(b.z, b.w)};
}
