// The `guarded` layout's first step: a few queries of each head visit every tile in low precision,
// each tile in a block of its own. forecast.cuh sums what they find.
#pragma once

#include "mma.cuh"
#include "rows.cuh"

// What one tile gives one sampled query. Only the norms of sums of outputs are needed, so channels
// are folded into 16 numbers with mixed signs, which keeps norms on average.
struct Glimpse {
    float4 folded[4]; // one for each of a row's lanes
    float reference, sum;
    Grain query;
};

// Adds the channels of accumulators i and i + 1.
DEVICE void fold(float4 &folded, int i, float first, float second) {
    u32 signs = scramble(1, i / 4);
    (i / 4 % 2 ? folded.x : folded.z) += signs & 1 ? first : -first;
    (i / 4 % 2 ? folded.y : folded.w) += signs & 2 ? second : -second;
}

// One from each of `samples` equal runs of a head's queries.
DEVICE int sampled_query(int head, int sample, int samples, int length) {
    return (u64(sample) * length + scramble(head, sample) % length) / samples;
}

// A step's right operand: eight rows of a tile.
template <int ROWS> DEVICE void read_operand(u32 (&b)[2], const u8 *tile, int first_row, int step) {
    const u8 *own = tile + strip_offset<ROWS>(first_row, 32 * step) + 4 * lane();
    b[0] = *reinterpret_cast<const u32 *>(own);
    b[1] = *reinterpret_cast<const u32 *>(own + ROWS * STRIP_BYTES);
}

// By one warp.
DEVICE Grain grain_of_keys(const u8 *tile, float step) {
    float largest = 0;
#pragma unroll 1
    for (int key = lane(); key < TILE_N; key += 32) {
        int codes = 0;
#pragma unroll
        for (int byte = 0; byte < HEAD_DIM; byte += STRIP_BYTES) {
            int4 strip = *reinterpret_cast<const int4 *>(tile + strip_offset<TILE_N>(key, byte));
            codes = __dp4a(strip.x, strip.x, __dp4a(strip.y, strip.y, codes));
            codes = __dp4a(strip.z, strip.z, __dp4a(strip.w, strip.w, codes));
        }
        largest = fmaxf(largest, float(codes));
    }
    return {step * step, step * step * lanes_max<32>(largest)};
}

// The grid is key tiles, by slices of the samples that share the keys, by key/value heads. A warp's
// 16 samples are of one head.
extern "C" __global__ __launch_bounds__(WARPGROUP_THREADS) void probe(
    Glimpse *glimpses, Grain *tile_grains, Heads q, const u8 *k8, const u8 *v8,
    const float *k8_scales, const Smoothing *smoothing, MASK_PARAMETERS, int heads_per_kv,
    int samples, float softmax_scale) {
    extern __shared__ __align__(128) u8 probe_bytes[];
    u8 *slice = probe_bytes, *keys = slice + SLICE_BYTES, *values = keys + LOW_TILE_BYTES;
    Mask mask = {MASK_ARGUMENTS};
    int first_row = threadIdx.x / 32 * 16, shared_sample = blockIdx.y * WARPGROUP_ROWS + first_row;
    int head = blockIdx.z * heads_per_kv + shared_sample / samples,
        first_sample = shared_sample % samples;
    int batch = head / u32(q.heads), own_head = head % u32(q.heads);
    u64 tile = u64(blockIdx.z) * gridDim.x + blockIdx.x;

    int own_query = sampled_query(own_head, first_sample + lane() % 16, samples, length);
    auto query_of = [&](int row) { return __shfl_sync(ALL_LANES, own_query, row); };
#pragma unroll
    for (int first = 0; first < 16; first += 32 / PIECES_PER_ROW) {
        int row = first + lane() / PIECES_PER_ROW, piece = lane() % PIECES_PER_ROW;
        copy_async(slice + swizzled_offset<WARPGROUP_ROWS>(first_row + row, 16 * piece),
                   q.head(batch, own_head).row<uint4>(query_of(row)) + piece);
    }
    copy_commit();
#pragma unroll
    for (int first = 0; first < LOW_TILE_BYTES; first += 16 * WARPGROUP_THREADS) {
        int byte = first + 16 * threadIdx.x;
        copy_async(keys + byte, k8 + tile * LOW_TILE_BYTES + byte);
        copy_async(values + byte, v8 + tile * LOW_TILE_BYTES + byte);
    }
    copy_commit();
    float key_step = k8_scales[tile];

    copy_wait<1>();
    __syncwarp();
    Queries<true> queries;
    queries.scale[0] = queries.scale[1] = softmax_scale * LOG2_E;
    queries.quantise(slice, smoothing + blockIdx.z * (HEAD_DIM / 4));
    copy_wait<0>();
    __syncthreads();
    if (shared_sample == 0) {
        Grain grain = grain_of_keys(keys, key_step);
        if (lane() == 0)
            tile_grains[tile] = grain;
    }

    u32 scores[SCORES] = {}, b[2];
#pragma unroll
    for (int key = 0; key < TILE_N; key += 8)
#pragma unroll
        for (int step = 0; step < queries.STEPS; step++) {
            read_operand<TILE_N>(b, keys, key, step);
            mma_i8(scores + key / 2, queries.words + 4 * step, b);
        }
    View views[2] = {mask.view(batch, query_of(lane() / 4)),
                     mask.view(batch, query_of(lane() / 4 + 8))};
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        int key = blockIdx.x * TILE_N + lane() % 4 * 2 + column_of(i);
        bool seen = key >= views[row_of(i)].first && key < views[row_of(i)].end;
        scores[i] = __float_as_uint(seen ? score_value<true>(scores[i]) : negative_infinity());
    }
    Softmax softmax;
    softmax.absorb<false, 0>(scores, {queries.scale[0] * key_step, queries.scale[1] * key_step},
                             {8, 0});
    Probabilities<true> p;
    p.pack(scores);

    float4 folded[2] = {};
#pragma unroll
    for (int i = 0; i < OUTPUTS; i += 4) {
        u32 output[4] = {};
#pragma unroll
        for (int step = 0; step < p.STEPS; step++) {
            read_operand<HEAD_DIM>(b, values, column_of(i), step);
            mma_e4m3(output, p.words + 4 * step, b);
        }
        fold(folded[0], i, __uint_as_float(output[0]), __uint_as_float(output[1]));
        fold(folded[1], i, __uint_as_float(output[2]), __uint_as_float(output[3]));
    }
#pragma unroll
    for (int row = 0; row < 2; row++) {
        u64 sample = u64(head) * samples + first_sample + lane() / 4 + 8 * row;
        Glimpse &glimpse = glimpses[sample * gridDim.x + blockIdx.x];
        float sum = lanes_sum<4>(softmax.sum[row]);
        Grain grain = Grain::of_query(queries.words, row, queries.scale[row]);
        glimpse.folded[lane() % 4] = folded[row];
        if (lane() % 4 == 0) {
            glimpse.reference = softmax.reference[row];
            glimpse.sum = sum;
            glimpse.query = grain;
        }
    }
}
