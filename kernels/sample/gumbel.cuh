// Gumbel noise that depends only on a request's seed and offset, and on the token.
#pragma once

#include "numbers.cuh"

// Philox 4x32 with ten rounds.
DEVICE uint4 philox(uint4 counter, u64 seed) {
    uint2 key = {u32(seed), u32(seed >> 32)};
#pragma unroll
    for (int round = 0; round < 10; round++) {
        u64 first = u64(counter.x) * 0xd2511f53U, second = u64(counter.z) * 0xcd9e8d57U;
        counter = {u32(second >> 32) ^ counter.y ^ key.x, u32(second),
                   u32(first >> 32) ^ counter.w ^ key.y, u32(first)};
        key = {key.x + 0x9e3779b9U, key.y + 0xbb67ae85U};
    }
    return counter;
}

// -log(-log(1 - v)) for a uniform v, within about 5e-6. The noise that wins comes from the smallest
// v, where a float keeps all 32 bits. 1 - v would lose them, so a series takes over there.
DEVICE float gumbel(u32 bits) {
    float v = fminf(fmaf(float(bits), 0x1p-32f, 0x1p-33f), 1 - 0x1p-24f);
    float series = 1 / 6.0f;
#pragma unroll
    for (int term = 5; term > 0; term--)
        series = fmaf(series, v, 1.0f / term);
    float direct = -__logf(1 - v);
    return -__logf(v < 0.125f ? v * series : direct);
}

// Of `token`, whose bit 3 is clear, and of `token + 8`. The matrix instructions give a thread both.
DEVICE float2 gumbel_pair(u64 seed, u64 offset, u32 token) {
    uint4 words = philox({token, 0, u32(offset), u32(offset >> 32)}, seed);
    return {gumbel(words.x), gumbel(words.y)};
}
