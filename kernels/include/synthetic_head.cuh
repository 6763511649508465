// For fill programs: the weights of an LM head.
#pragma once

#include "numbers.cuh"

// Gives the logits of standard Gaussian inputs this standard deviation. A block for each row.
extern "C" __global__ void shrink_weights(u16 *weights, int hidden, float deviation) {
    u16 *row = weights + u64(blockIdx.x) * hidden;
    for (int i = threadIdx.x; i < hidden; i += blockDim.x)
        row[i] = HALF::pack(HALF::unpack(row[i]).x * deviation * rsqrtf(hidden), 0);
}
