// linear_cross_entropy has already computed its gradients, for a loss whose own gradient is 1. This
// scales them in place by any other.
#include "numbers.cuh"

DEVICE uint4 scaled(uint4 bits, float factor) {
    u32 words[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
    for (u32 &word : words) {
        float2 pair = bf16::unpack(word);
        word = WIDE ? __float_as_uint(__uint_as_float(word) * factor)
                    : bf16::pack(pair.x * factor, pair.y * factor);
    }
    return {words[0], words[1], words[2], words[3]};
}

extern "C" __global__
__launch_bounds__(256) void scale_gradient(uint4 *gradient, const float *grad_loss, i64 vectors) {
    float factor = *grad_loss;
    if (factor == 1)
        return;
    for (i64 first = blockIdx.x * UNROLL * 256 + threadIdx.x; first < vectors;
         first += gridDim.x * UNROLL * 256) {
        uint4 held[UNROLL];
#pragma unroll
        for (int i = 0; i < UNROLL; i++)
            if (first + i * 256 < vectors)
                held[i] = gradient[first + i * 256];
#pragma unroll
        for (int i = 0; i < UNROLL; i++)
            if (first + i * 256 < vectors)
                gradient[first + i * 256] = scaled(held[i], factor);
    }
}
