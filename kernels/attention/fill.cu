#include "numbers.cuh"
#include "synthetic_attention.h"

// One block for each row, and one thread for each pair of channels.
extern "C" __global__ void add_structure(f16x2 *rows, int length, int is_key) {
    f16x2 &pair = rows[u64(blockIdx.x) * blockDim.x + threadIdx.x];
    float2 noise = from_f16x2(pair);
    int position = blockIdx.x % length, channel = 2 * threadIdx.x;
    pair = to_f16x2(synthetic_element(noise.x, position, channel, is_key),
                    synthetic_element(noise.y, position, channel + 1, is_key));
}
