// The low-precision copies of K and V. Q is quantised inside the attention kernel, where each row
// is read only once anyway.
#pragma once

#include "measure.cuh"

// Of eight channels, in 16 bits.
struct Range {
    uint4 lowest, highest;

    static DEVICE void widen(u32 &low, u32 &high, u32 pair) {
        if constexpr (Half::IS_BF16)
            asm("min.bf16x2 %0, %0, %2; max.bf16x2 %1, %1, %2;"
                : "+r"(low), "+r"(high)
                : "r"(pair));
        else
            asm("min.f16x2 %0, %0, %2; max.f16x2 %1, %1, %2;" : "+r"(low), "+r"(high) : "r"(pair));
    }

    DEVICE void widen(uint4 eight) {
        widen(lowest.x, highest.x, eight.x);
        widen(lowest.y, highest.y, eight.y);
        widen(lowest.z, highest.z, eight.z);
        widen(lowest.w, highest.w, eight.w);
    }
};

// The tile gets one scale. Its strongest pull is found too, if there is a place for it.
DEVICE void quantise_keys(u8 *tile, float *tile_scale, float *tile_pull, Matrix k,
                          const Smoothing *smoothing, int keys) {
    constexpr int PASSES = ceil_div(TILE_N, ROWS_PER_PASS);
    int row = threadIdx.x / VECTORS_PER_ROW, vector = threadIdx.x % VECTORS_PER_ROW;
    Smoothing first = smoothing[2 * vector], second = smoothing[2 * vector + 1];
    auto read = [&](int pass) { // the last key fills the rest, where it is masked
        return __ldg(k.row<uint4>(min(pass * ROWS_PER_PASS + row, keys - 1)) + vector);
    };
    uint4 loaded[PASSES];
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++)
        loaded[pass] = read(pass);
    auto smoothed = [&](uint4 eight) {
        Channels key = Channels::unpack(eight);
        return Channels{first.of_key(key.first), second.of_key(key.second)};
    };
    // Smoothing keeps each channel's order, so the keys can wait for their scale in 16 bits. That
    // leaves registers for a third block on each SM.
    Range range = {loaded[0], loaded[0]};
#pragma unroll
    for (int pass = 1; pass < PASSES; pass++)
        range.widen(loaded[pass]);
    float largest = fmaxf(smoothed(range.lowest).largest(), smoothed(range.highest).largest());
    float scale = scale_for(block_max(largest), LARGEST_I8), factor = reciprocal(scale);
    if (threadIdx.x == 0)
        *tile_scale = scale;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        int key = pass * ROWS_PER_PASS + row;
        Channels own = smoothed(loaded[pass]);
        if (key < TILE_N)
            *reinterpret_cast<uint2 *>(tile + strip_offset<TILE_N>(key, 8 * vector)) = {
                to_i8x4(own.first * factor), to_i8x4(own.second * factor)};
    }
    if (!tile_pull)
        return;
    float pull = negative_infinity();
#pragma unroll 2
    for (int pass = 0; pass < PASSES; pass++) {
        Channels key = smoothed(read(pass));
        pull = fmaxf(pull, lanes_sum<VECTORS_PER_ROW>(
                               dot(key.first, smoothing[2 * vector].mean_query) +
                               dot(key.second, smoothing[2 * vector + 1].mean_query)));
    }
    pull = block_max(pull);
    if (threadIdx.x == 0)
        *tile_pull = pull;
}

// A thread turns two channels of one strip at a time.
DEVICE void quantise_values(uint4 *tile, Matrix v, float scale, const float2 *means, int keys) {
    constexpr int PAIRS = HEAD_DIM / 2;
    int pair = threadIdx.x % PAIRS;
    float factor = reciprocal(scale);
    float2 mean = GUARDED ? means[pair] : float2{};
#pragma unroll 1
    for (int strip = threadIdx.x / PAIRS; strip < TILE_N / STRIP_BYTES;
         strip += QUANTISE_THREADS / PAIRS) {
        u32 even[4], odd[4];
#pragma unroll
        for (int word = 0; word < 4; word++) {
            float2 x[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int key = strip * STRIP_BYTES + key_in_strip(4 * word + i);
                x[i] = Half::unpack(key < keys ? __ldg(v.row<u32>(key) + pair) : 0);
                if (GUARDED)
                    x[i] = {x[i].x - mean.x, x[i].y - mean.y};
            }
            even[word] = to_e4m3x4(float4{x[0].x, x[1].x, x[2].x, x[3].x} * factor);
            odd[word] = to_e4m3x4(float4{x[0].y, x[1].y, x[2].y, x[3].y} * factor);
        }
        tile[strip * HEAD_DIM + 2 * pair] = {even[0], even[1], even[2], even[3]};
        tile[strip * HEAD_DIM + 2 * pair + 1] = {odd[0], odd[1], odd[2], odd[3]};
    }
}

// The grid is key tiles by heads, by keys and then, for FP8, values.
extern "C" __global__ __launch_bounds__(QUANTISE_THREADS, TILE_N <= 128 ? 3 : 2) void quantise(
    u8 *__restrict__ k8, float *__restrict__ k8_scales, float *__restrict__ pulls,
    u8 *__restrict__ v8, const Smoothing *smoothing, const float *v_maxima, const float2 *v_means,
    Heads k, Heads v, int kv_length, int find_pulls) {
    int head = blockIdx.y, first_key = blockIdx.x * TILE_N,
        keys = min(TILE_N, kv_length - first_key);
    u64 tile = u64(head) * gridDim.x + blockIdx.x;
    if (blockIdx.z == 0)
        quantise_keys(k8 + tile * LOW_TILE_BYTES, k8_scales + tile,
                      find_pulls ? pulls + tile : nullptr, k.head(head).from(first_key),
                      smoothing + head * (HEAD_DIM / 4), keys);
    else if constexpr (FP8_VALUES)
        quantise_values(reinterpret_cast<uint4 *>(v8 + tile * LOW_TILE_BYTES),
                        v.head(head).from(first_key), value_scale(v_maxima, head),
                        v_means + head * (HEAD_DIM / 2), keys);
}
