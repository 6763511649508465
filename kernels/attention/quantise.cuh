// The low-precision copies of K and V. Q is quantised inside the attention kernel, where each row
// is read only once anyway.
#pragma once

#include "layout.cuh"

constexpr int QUANTISE_THREADS = 256;
// A thread reads eight channels at a time.
constexpr int VECTORS_PER_ROW = HEAD_DIM / 8, ROWS_PER_PASS = QUANTISE_THREADS / VECTORS_PER_ROW;

struct Channels {
    float4 first, second;

    static DEVICE Channels unpack(uint4 eight) {
        return {unpack_four<Half>({eight.x, eight.y}), unpack_four<Half>({eight.z, eight.w})};
    }

    DEVICE float largest() const {
        return fmaxf(largest_magnitude(first), largest_magnitude(second));
    }
};

// Call it once in a block.
DEVICE float block_max(float value) {
    constexpr int WARPS = QUANTISE_THREADS / 32;
    __shared__ float of_warp[WARPS];
    value = lanes_max<32>(value);
    if (lane() == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return lanes_max<WARPS>(of_warp[threadIdx.x % WARPS]);
}

// Whatever is taken from the keys is added back to the scores, so a sample's mean will do.
DEVICE void average_keys(float *means, const uint4 *k, int kv_length) {
    constexpr int SAMPLED_KEYS = 256;
    __shared__ Channels sums[ROWS_PER_PASS][VECTORS_PER_ROW];
    int row = threadIdx.x / VECTORS_PER_ROW, vector = threadIdx.x % VECTORS_PER_ROW;
    Channels sum = {};
#pragma unroll
    for (int pass = 0; pass < SAMPLED_KEYS / ROWS_PER_PASS; pass++) {
        u64 key = u64(2 * (pass * ROWS_PER_PASS + row) + 1) * kv_length / (2 * SAMPLED_KEYS);
        Channels next = Channels::unpack(k[key * VECTORS_PER_ROW + vector]);
        sum = {sum.first + next.first, sum.second + next.second};
    }
    sums[row][vector] = sum;
    __syncthreads();
    if (threadIdx.x < HEAD_DIM) {
        float total = 0;
        for (const auto &part : sums)
            total += reinterpret_cast<const float *>(part)[threadIdx.x];
        means[threadIdx.x] = total / SAMPLED_KEYS;
    }
}

DEVICE void measure_values(float *maxima, const uint4 *v, int kv_length, int part) {
    float largest = 0;
#pragma unroll 8
    for (int i = part * QUANTISE_THREADS + threadIdx.x; i < kv_length * VECTORS_PER_ROW;
         i += VALUE_PARTS * QUANTISE_THREADS)
        largest = fmaxf(largest, Channels::unpack(v[i]).largest());
    largest = block_max(largest);
    if (threadIdx.x == 0)
        maxima[part] = largest;
}

// The grid's x is the head. Its y is one block for the keys, and for FP8 then the values' parts.
extern "C" __global__ __launch_bounds__(QUANTISE_THREADS) void measure(float *__restrict__ k_means,
                                                                       float *__restrict__ v_maxima,
                                                                       const uint4 *__restrict__ k,
                                                                       const uint4 *__restrict__ v,
                                                                       int kv_length) {
    u64 first = u64(blockIdx.x) * kv_length * VECTORS_PER_ROW;
    if (blockIdx.y == 0)
        average_keys(k_means + blockIdx.x * HEAD_DIM, k + first, kv_length);
    else if (FP8_VALUES)
        measure_values(v_maxima + blockIdx.x * VALUE_PARTS, v + first, kv_length, blockIdx.y - 1);
}

// Keys lose their mean first: in real models a few channels hold a large constant, which would
// otherwise use up the range. The tile gets one scale.
DEVICE void quantise_keys(u8 *tile, float *tile_scale, const uint4 *k, const float *means,
                          int keys) {
    constexpr int PASSES = ceil_div(TILE_N, ROWS_PER_PASS);
    int row = threadIdx.x / VECTORS_PER_ROW, vector = threadIdx.x % VECTORS_PER_ROW;
    Channels mean = reinterpret_cast<const Channels *>(means)[vector];
    uint4 held[PASSES];
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++)
        held[pass] =
            pass * ROWS_PER_PASS + row < keys ? k[pass * QUANTISE_THREADS + threadIdx.x] : uint4{};
    auto centred = [&](int pass) {
        Channels key = Channels::unpack(held[pass]);
        return pass * ROWS_PER_PASS + row < keys
                   ? Channels{key.first - mean.first, key.second - mean.second}
                   : Channels{};
    };
    float largest = 0;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++)
        largest = fmaxf(largest, centred(pass).largest());
    float scale = scale_for(block_max(largest), LARGEST_I8), factor = 1 / scale;
    if (threadIdx.x == 0)
        *tile_scale = scale;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        int key = pass * ROWS_PER_PASS + row;
        if (key < TILE_N)
            *reinterpret_cast<uint2 *>(tile + strip_offset<TILE_N>(key, 8 * vector)) = {
                to_i8x4(centred(pass).first * factor), to_i8x4(centred(pass).second * factor)};
    }
}

// A thread turns two channels of one strip at a time.
DEVICE void quantise_values(uint4 *tile, const u32 *v, float scale, int keys) {
    constexpr int PAIRS = HEAD_DIM / 2;
    int pair = threadIdx.x % PAIRS;
    float factor = 1 / scale;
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
                x[i] = Half::unpack(key < keys ? v[key * PAIRS + pair] : 0);
            }
            even[word] = to_e4m3x4(float4{x[0].x, x[1].x, x[2].x, x[3].x} * factor);
            odd[word] = to_e4m3x4(float4{x[0].y, x[1].y, x[2].y, x[3].y} * factor);
        }
        tile[strip * HEAD_DIM + 2 * pair] = {even[0], even[1], even[2], even[3]};
        tile[strip * HEAD_DIM + 2 * pair + 1] = {odd[0], odd[1], odd[2], odd[3]};
    }
}

// The grid is key tiles by heads, by keys and then, for FP8, values.
extern "C" __global__ __launch_bounds__(QUANTISE_THREADS) void quantise(
    u8 *__restrict__ k8, float *__restrict__ k8_scales, u8 *__restrict__ v8,
    const float *__restrict__ k_means, const float *__restrict__ v_maxima,
    const uint4 *__restrict__ k, const uint4 *__restrict__ v, int kv_length) {
    int head = blockIdx.y, first_key = blockIdx.x * TILE_N,
        keys = min(TILE_N, kv_length - first_key);
    u64 tile = u64(head) * gridDim.x + blockIdx.x;
    u64 first = (u64(head) * kv_length + first_key) * VECTORS_PER_ROW;
    if (blockIdx.z == 0)
        quantise_keys(k8 + tile * LOW_TILE_BYTES, k8_scales + tile, k + first,
                      k_means + head * HEAD_DIM, keys);
    else if constexpr (FP8_VALUES)
        quantise_values(reinterpret_cast<uint4 *>(v8 + tile * LOW_TILE_BYTES),
                        reinterpret_cast<const u32 *>(v + first), value_scale(v_maxima, head),
                        keys);
}
