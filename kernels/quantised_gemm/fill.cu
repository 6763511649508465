// Synthetic inputs: every code equally often, with scales that keep the sums near one. For
// weights=tuned they are gemm's, whose activations have outlier channels.
#include "../gemm/fill.cu"
#include "plain_packed_weights.cuh"

// A block for each row of b, padding included. b holds zeros before.
extern "C" __global__ void fill_weights(u8 *b, int k, u32 seed) {
    constexpr float TYPICAL_CODE = IS_TABLE ? 1 : IS_FP8 ? 100 : (1 << CODE_BITS) / 3.f;
    constexpr int SIZE = GROUP_SIZE ? GROUP_SIZE : 1 << 30;
    u32 row_seed = scramble(seed, blockIdx.x);
    for (int channel = threadIdx.x; channel < k; channel += blockDim.x) {
        PackedPlace place(blockIdx.x, channel, k);
        u32 code = scramble(row_seed, channel) % (1 << CODE_BITS);
        if (IS_FP8 && code % 128 == 127) // NaN
            code -= 127;
        atomicOr((u32 *)(b + place.word), code << place.shift);
        if (channel % 16)
            continue;
        u32 bits = scramble(~row_seed, channel / SIZE);
        float scale = (0.5f + bits % 1024 / 1024.f) * rsqrtf(k) / TYPICAL_CODE;
        if (GROUP_SIZE)
            *(u16 *)(b + place.scale) = Half::pack(scale, 0);
        else
            *(float *)(b + place.scale) = scale;
        if (ZERO_POINTS)
            b[place.zero] = bits >> (32 - CODE_BITS);
    }
}

// A warp for each channel.
extern "C" __global__ void measure_energy(float *channel_energy, const u16 *a, int m, int k) {
    float squares = 0;
    for (int row = lane(); row < m; row += 32) {
        float value = Half::unpack(a[u64(row) * k + blockIdx.x]).x;
        squares += value * value;
    }
    squares = lanes_sum<32>(squares);
    if (lane() == 0)
        channel_energy[blockIdx.x] = squares / m;
}
