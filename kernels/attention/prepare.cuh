// The launches before a routed attention: the routing mask, and low-precision copies of K and V.
// Q is quantised inside the attention kernel, where each row is read only once anyway.
#pragma once

#include "layout.cuh"

constexpr int PREPARE_THREADS = 256;

// One block for each query tile. A key tile stays in FP16 if it holds one of the first `sink` keys,
// or a key closer than `band` to one of the queries. Tiles that the queries never see stay clear.
extern "C" __global__ void build_routes(u32 *routes, int length, int causal, int band, int sink) {
    int first_query = blockIdx.x * TILE_M, last_query = first_query + TILE_M - 1;
    int tiles = key_tiles_seen(blockIdx.x, length, causal);
    for (int word = 0; word < route_words(length); word++) {
        int tile = 32 * word + threadIdx.x;
        int first_key = tile * TILE_N, last_key = first_key + TILE_N - 1;
        int distance = max(0, max(first_query - last_key, first_key - last_query));
        u32 bits = __ballot_sync(ALL_LANES, tile < tiles && (distance < band || first_key < sink));
        if (threadIdx.x == 0)
            routes[blockIdx.x * route_words(length) + word] = bits;
    }
}

DEVICE float largest_magnitude(uint4 eight) {
    return fmaxf(fmaxf(largest_magnitude(eight.x), largest_magnitude(eight.y)),
                 fmaxf(largest_magnitude(eight.z), largest_magnitude(eight.w)));
}

// Call it once in a kernel.
DEVICE float block_max(float value) {
    constexpr int WARPS = PREPARE_THREADS / 32;
    __shared__ float of_warp[WARPS];
    value = lanes_max<32>(value);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return lanes_max<WARPS>(of_warp[threadIdx.x % WARPS]);
}

constexpr int VECTORS_PER_ROW = HEAD_DIM * sizeof(f16) / sizeof(uint4);

// The grid is key tiles by heads. Each tile gets one scale.
extern "C" __global__
__launch_bounds__(PREPARE_THREADS) void quantise_keys(uint2 *__restrict__ k8,
                                                      float *__restrict__ key_scales,
                                                      const uint4 *__restrict__ k, int length) {
    constexpr int ROWS_PER_PASS = PREPARE_THREADS / VECTORS_PER_ROW,
                  PASSES = TILE_N / ROWS_PER_PASS;
    static_assert(TILE_N % ROWS_PER_PASS == 0);
    int first_row = blockIdx.x * TILE_N + threadIdx.x / VECTORS_PER_ROW;
    u64 first = (u64(blockIdx.y) * length + blockIdx.x * TILE_N) * VECTORS_PER_ROW + threadIdx.x;

    uint4 held[PASSES];
    float largest = 0;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++) {
        bool inside = first_row + pass * ROWS_PER_PASS < length;
        held[pass] = inside ? k[first + pass * PREPARE_THREADS] : uint4{};
        largest = fmaxf(largest, largest_magnitude(held[pass]));
    }
    float scale = scale_for(block_max(largest), 127), factor = 1 / scale;
    if (threadIdx.x == 0)
        key_scales[blockIdx.y * gridDim.x + blockIdx.x] = scale;
#pragma unroll
    for (int pass = 0; pass < PASSES; pass++)
        if (first_row + pass * ROWS_PER_PASS < length)
            k8[first + pass * PREPARE_THREADS] = {to_i8x4(held[pass].x, held[pass].y, factor),
                                                  to_i8x4(held[pass].z, held[pass].w, factor)};
}

// The grid is VALUE_PARTS by heads.
extern "C" __global__
__launch_bounds__(PREPARE_THREADS) void measure_values(float *__restrict__ value_maxima,
                                                       const uint4 *__restrict__ v, int length) {
    int vectors = length * VECTORS_PER_ROW;
    v += u64(blockIdx.y) * vectors;
    float largest = 0;
#pragma unroll 8
    for (int i = blockIdx.x * PREPARE_THREADS + threadIdx.x; i < vectors;
         i += VALUE_PARTS * PREPARE_THREADS)
        largest = fmaxf(largest, largest_magnitude(v[i]));
    largest = block_max(largest);
    if (threadIdx.x == 0)
        value_maxima[blockIdx.y * VALUE_PARTS + blockIdx.x] = largest;
}

// The grid is key tiles by heads. A thread turns two channels of one strip at a time. Keys past the
// end become zero, since a whole tile is always loaded.
extern "C" __global__ __launch_bounds__(PREPARE_THREADS) void quantise_values(
    uint4 *__restrict__ v8, const f16x2 *__restrict__ v, const float *__restrict__ value_maxima,
    int length) {
    constexpr int PAIRS = HEAD_DIM / 2, STRIPS = TILE_N / STRIP_KEYS;
    float factor = 1 / value_scale(value_maxima, blockIdx.y);
    int pair = threadIdx.x % PAIRS;
    v += u64(blockIdx.y) * length * PAIRS + pair;
    v8 += u64(blockIdx.y * gridDim.x + blockIdx.x) * STRIPS * HEAD_DIM + 2 * pair;
    for (int strip = threadIdx.x / PAIRS; strip < STRIPS; strip += PREPARE_THREADS / PAIRS) {
        u32 even[4], odd[4];
#pragma unroll
        for (int word = 0; word < 4; word++) {
            float2 x[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                int key = blockIdx.x * TILE_N + strip * STRIP_KEYS + key_in_strip(4 * word + i);
                x[i] = from_f16x2(key < length ? v[u64(key) * PAIRS] : 0);
                x[i] = {x[i].x * factor, x[i].y * factor};
            }
            even[word] = to_e4m3x4(x[0].x, x[1].x, x[2].x, x[3].x);
            odd[word] = to_e4m3x4(x[0].y, x[1].y, x[2].y, x[3].y);
        }
        v8[strip * HEAD_DIM] = {even[0], even[1], even[2], even[3]};
        v8[strip * HEAD_DIM + 1] = {odd[0], odd[1], odd[2], odd[3]};
    }
}
