// What quantising needs to know of a whole head: how to smooth its keys, and its largest value.
// A fixed layout's routes are built here too, which saves a launch.
#pragma once

#include "routes.cuh"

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

DEVICE float block_max(float value) {
    constexpr int WARPS = QUANTISE_THREADS / 32;
    __shared__ float of_warp[WARPS];
    value = lanes_max<32>(value);
    __syncthreads(); // an earlier call may still be reading
    if (lane() == 0)
        of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    return lanes_max<WARPS>(of_warp[threadIdx.x % WARPS]);
}

struct Moments {
    float4 mean, mean_square;
};

// One array for all of sample_moments' instances, since a block's static shared memory is small.
DEVICE auto &moment_parts() {
    __shared__ Moments parts[ROWS_PER_PASS][HEAD_DIM / 4];
    return parts;
}

// Over 256 evenly spaced rows. Lane i of the first warp gets channels 4i to 4i + 3.
template <class Rows> DEVICE Moments sample_moments(Rows row_at, u64 count) {
    constexpr int SAMPLES = 256;
    auto &parts = moment_parts();
    auto add = [](Moments &sums, float4 mean, float4 mean_square) {
        sums = {sums.mean + mean, sums.mean_square + mean_square};
    };
    int row = threadIdx.x / VECTORS_PER_ROW, vector = threadIdx.x % VECTORS_PER_ROW;
    Moments first = {}, second = {}, total = {};
#pragma unroll
    for (int pass = 0; pass < SAMPLES / ROWS_PER_PASS; pass++) {
        int sample = pass * ROWS_PER_PASS + row;
        auto next = Channels::unpack(row_at((2 * sample + 1) * count / (2 * SAMPLES))[vector]);
        add(first, next.first, next.first * next.first);
        add(second, next.second, next.second * next.second);
    }
    __syncthreads(); // an earlier call may still be reading
    parts[row][2 * vector] = first;
    parts[row][2 * vector + 1] = second;
    __syncthreads();
#pragma unroll 4
    for (int part = 0; threadIdx.x < HEAD_DIM / 4 && part < ROWS_PER_PASS; part++)
        add(total, parts[part][threadIdx.x].mean, parts[part][threadIdx.x].mean_square);
    return {total.mean * (1.0f / SAMPLES), total.mean_square * (1.0f / SAMPLES)};
}

// Any smoothing leaves the scores as they are, so samples are enough to choose one. The balance
// gives a channel the same spread in queries and keys, which makes the sum of their errors least.
template <class Rows>
DEVICE void choose_smoothing(Smoothing *smoothing, Rows query_at, u64 queries, Matrix k,
                             int kv_length, float softmax_scale) {
    bool has_channels = threadIdx.x < HEAD_DIM / 4;
    uint2 first_key = has_channels ? k.row<uint2>(0)[threadIdx.x] : uint2{};
    Moments of_keys = sample_moments([&](u64 key) { return k.row<uint4>(key); }, kv_length);
    Moments of_queries = sample_moments(query_at, queries);
    float4 query_power = of_queries.mean_square;
    // The first key is often a sink: unlike the others, and with a large share of the weight.
    float4 sink = unpack_four<Half>(first_key) - of_keys.mean;
    float4 key_power =
        of_keys.mean_square - of_keys.mean * of_keys.mean + sink * sink * (1.0f / 16);
    // A channel that is silent in the sample need not be so elsewhere.
    auto floor_of = [](float4 power) {
        return lanes_sum<32>(dot(power, {1, 1, 1, 1})) * (0.01f / HEAD_DIM);
    };
    float key_floor = floor_of(key_power), query_floor = floor_of(query_power);
    auto balance = [&](float key, float query) {
        float root = fast_exp2((__log2f(key + key_floor) - __log2f(query + query_floor)) / 4);
        return fminf(fmaxf(root, 1.0f / 256), 256); // this also replaces a NaN
    };
    float4 balances = {balance(key_power.x, query_power.x), balance(key_power.y, query_power.y),
                       balance(key_power.z, query_power.z), balance(key_power.w, query_power.w)};
    if (has_channels)
        smoothing[threadIdx.x] = {of_keys.mean, balances,
                                  of_queries.mean * balances * softmax_scale};
}

DEVICE void measure_values(float *maxima, Matrix v, int kv_length, int part) {
    float largest = 0;
#pragma unroll 8
    for (u32 i = part * QUANTISE_THREADS + threadIdx.x; i < kv_length * VECTORS_PER_ROW;
         i += VALUE_PARTS * QUANTISE_THREADS)
        largest =
            fmaxf(largest,
                  Channels::unpack(__ldg(v.row<uint4>(i / VECTORS_PER_ROW) + i % VECTORS_PER_ROW))
                      .largest());
    largest = block_max(largest);
    if (threadIdx.x == 0)
        maxima[part] = largest;
}

// Any vector near the mean will do, since the kernel adds the same one back.
DEVICE void find_mean(float4 *mean, Matrix v, int kv_length) {
    Moments moments = sample_moments([&](u64 key) { return v.row<uint4>(key); }, kv_length);
    if (threadIdx.x < HEAD_DIM / 4)
        mean[threadIdx.x] = moments.mean;
}

// The grid's x is the key/value head. Its y is one block for smoothing, and for FP8 then one for
// each part of the values. One more finds the values' mean if GUARDED, or builds fixed routes.
extern "C" __global__ __launch_bounds__(QUANTISE_THREADS, 3) void measure(
    Smoothing *smoothing, float *v_maxima, float4 *v_means, Heads q, Heads k, Heads v,
    MASK_PARAMETERS, int heads_per_kv, float softmax_scale, u32 *routes, Rules rules) {
    constexpr int WARPS = QUANTISE_THREADS / 32;
    int batch = blockIdx.x / u32(k.heads), head = blockIdx.x % u32(k.heads);
    // The queries of all heads that share these keys, one head after another.
    auto query_at = [&](u32 query) {
        return q.head(batch, head * heads_per_kv + query / length).row<uint4>(query % length);
    };
    if (blockIdx.y == 0)
        choose_smoothing(smoothing + blockIdx.x * (HEAD_DIM / 4), query_at,
                         u64(heads_per_kv) * length, k.head(batch, head), kv_length, softmax_scale);
    else if (FP8_VALUES && blockIdx.y <= VALUE_PARTS)
        measure_values(v_maxima + blockIdx.x * VALUE_PARTS, v.head(batch, head), kv_length,
                       blockIdx.y - 1);
    else if (GUARDED)
        find_mean(v_means + blockIdx.x * (HEAD_DIM / 4), v.head(batch, head), kv_length);
    else
        build_fixed_routes(routes, {MASK_ARGUMENTS}, rules, batch, head * WARPS + threadIdx.x / 32,
                           u32(k.heads) * WARPS);
}
