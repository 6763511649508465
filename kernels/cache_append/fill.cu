// Slots and angles. Each token goes to its own stretch of the pool, and every seventh is padding.
#include "numbers.cuh"

extern "C" __global__ void fill_slots(i64 *slots, int stretch, int padding, u32 seed) {
    i64 token = blockIdx.x;
    slots[token] = token % 7 == padding
                       ? -1
                       : (gridDim.x - 1 - token) * stretch + scramble(seed, token) % stretch;
}

// The usual angles, of base 10,000, and positions that start somewhere in the table and wrap round.
extern "C" __global__ void fill_angles(i64 *positions, float *cos_sin, int rotary_dim, u32 seed) {
    i64 token = blockIdx.x;
    int pair = threadIdx.x;
    double angle = (token + 1) * pow(1e4, -2.0 * pair / rotary_dim);
    positions[token] = (token + seed) % gridDim.x;
    cos_sin[token * rotary_dim + pair] = cos(angle);
    cos_sin[token * rotary_dim + rotary_dim / 2 + pair] = sin(angle);
}
