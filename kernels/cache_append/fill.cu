// Slots, positions and angles.
#include "numbers.cuh"

// Each token goes to its own stretch of the pool. Every seventh is padding, as are any that the
// pool has no room for.
extern "C" __global__ void fill_slots(i64 *slots, i64 capacity, int padding, u32 seed) {
    i64 token = blockIdx.x, stored = min(i64(gridDim.x), capacity), stretch = capacity / stored;
    slots[token] = token % 7 == padding || token >= stored
                       ? -1
                       : (stored - 1 - token) * stretch + scramble(seed, token) % stretch;
}

extern "C" __global__ void fill_positions(i64 *positions, u32 max_positions, u32 seed) {
    positions[blockIdx.x] = scramble(seed, blockIdx.x) % max_positions;
}

// The usual angles, of base 10,000. The grid is positions, and a block has a thread for each pair.
extern "C" __global__ void fill_angles(float *cos_sin) {
    i64 position = blockIdx.x;
    int pair = threadIdx.x, pairs = blockDim.x;
    double angle = (position + 1) * pow(1e4, -double(pair) / pairs);
    cos_sin[2 * position * pairs + pair] = cos(angle);
    cos_sin[(2 * position + 1) * pairs + pair] = sin(angle);
}
