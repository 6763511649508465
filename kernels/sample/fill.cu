// Seeds and offsets that use all 64 bits, and a greedy request in every five.
#include "synthetic_head.cuh"

// A block for each request.
extern "C" __global__ void fill_requests(float *temperatures, u64 *seeds, u64 *offsets,
                                         int is_seeded, u32 seed) {
    u32 request = blockIdx.x;
    auto bits = [&](u32 i) {
        return u64(scramble(seed + i, request)) << 32 | scramble(~seed + i, request);
    };
    if (request % 5 == 4)
        temperatures[request] = 0;
    if (is_seeded) {
        seeds[request] = bits(0);
        offsets[request] = bits(1);
    }
}
