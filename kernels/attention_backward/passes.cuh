// The launches before and after the main one. Each is one pass over memory.
#pragma once

#include "layout.cuh"

constexpr int PASS_THREADS = PARTS * WARPGROUP_THREADS;

// One block for each tile of queries. A query past the end, or one that sees no key, gets weights
// of zero.
extern "C" __global__ __launch_bounds__(PASS_THREADS) void prepare(Scratch scratch, Heads o,
                                                                   Heads grad_o, const float *lse,
                                                                   const float *grad_lse,
                                                                   int length) {
    constexpr int LANES = 8, ROWS_PER_PASS = PASS_THREADS / LANES; // a row's lanes read a line
    u32 tiles = ceil_div(length, TILE_M), head = blockIdx.x / tiles;
    int first_query = blockIdx.x % tiles * TILE_M;
    Matrix outputs = o.head(head), gradients = grad_o.head(head);

    float products[ceil_div(TILE_M, ROWS_PER_PASS)] = {};
#pragma unroll
    for (int first = 0; first < TILE_M; first += ROWS_PER_PASS) {
        int row = first + threadIdx.x / LANES, query = first_query + row;
#pragma unroll
        for (int piece = 0; piece < PIECES_PER_ROW; piece += LANES) {
            uint4 a = {}, b = {};
            if (row < TILE_M && query < length) {
                a = outputs.row<uint4>(query)[piece + lane() % LANES];
                b = gradients.row<uint4>(query)[piece + lane() % LANES];
            }
            products[first / ROWS_PER_PASS] +=
                dot(unpack_four<Half>({a.x, a.y}), unpack_four<Half>({b.x, b.y})) +
                dot(unpack_four<Half>({a.z, a.w}), unpack_four<Half>({b.z, b.w}));
        }
    }

    Statistics &statistics = scratch.statistics[blockIdx.x];
#pragma unroll
    for (int first = 0; first < TILE_M; first += ROWS_PER_PASS) {
        int row = first + threadIdx.x / LANES, query = first_query + row;
        float product = lanes_sum<LANES>(products[first / ROWS_PER_PASS]);
        if (row >= TILE_M || lane() % LANES)
            continue;
        u64 at = u64(head) * length + query;
        bool sees_keys = query < length && lse[at] != negative_infinity();
        statistics.biases[Statistics::place(row)] =
            sees_keys ? fmaf(lse[at], -LOG2_E, WEIGHT_BITS) : negative_infinity();
        statistics.offsets[Statistics::place(row)] =
            sees_keys ? (grad_lse[at] - product) * WEIGHT_UNIT : 0;
    }

    if (IN_ORDER) {
        if (threadIdx.x < PARTS)
            scratch.turns[u64(blockIdx.x) * PARTS + threadIdx.x] = 0;
        if (blockIdx.x == 0 && threadIdx.x == 0)
            *scratch.started = 0;
        return;
    }
    float4 *sums = reinterpret_cast<float4 *>(scratch.parts + u64(blockIdx.x) * PARTS);
#pragma unroll
    for (int i = 0; i < PART_REGISTERS / 4; i++)
        sums[i * PASS_THREADS + threadIdx.x] = {};
}

// One block for each tile of queries, from the last back: those were summed last, and may still be
// in the L2 cache.
extern "C" __global__ __launch_bounds__(PASS_THREADS) void finish_queries(Heads grad_q,
                                                                          Scratch scratch,
                                                                          int length,
                                                                          float softmax_scale) {
    __shared__ __align__(16) u16 rows[TILE_M][HEAD_DIM + 8]; // padded against bank conflicts
    u32 tiles = ceil_div(length, TILE_M), tile = gridDim.x - 1 - blockIdx.x;
    int part = threadIdx.x / WARPGROUP_THREADS, first_query = tile % tiles * TILE_M;
    bool is_written = !IN_ORDER || scratch.turns[u64(tile) * PARTS] > 0;
    Part &own = scratch.parts[u64(tile) * PARTS + part];
#pragma unroll
    for (int i = 0; i < PART_REGISTERS; i += 4) {
        float4 sums = {};
        if (is_written)
            sums = Part::WIDTH == 4
                       ? *reinterpret_cast<float4 *>(own.own(i))
                       : float4{*own.own(i), *own.own(i + 1), *own.own(i + 2), *own.own(i + 3)};
        sums = sums * softmax_scale;
        u32 first = Half::pack(sums.x, sums.z), second = Half::pack(sums.y, sums.w);
        int query = first_query_of_part(part) + column_of(i) + lane() % 4 * 2;
        int channel = slab_of_part(part) * SLAB_CHANNELS + own_row();
        rows[query][channel] = first;
        rows[query][channel + 8] = first >> 16;
        rows[query + 1][channel] = second;
        rows[query + 1][channel + 8] = second >> 16;
    }
    __syncthreads();
    Matrix output = grad_q.head(tile / tiles).from(first_query);
    for (int at = threadIdx.x; at < TILE_M * PIECES_PER_ROW; at += PASS_THREADS)
        if (int row = at / PIECES_PER_ROW; first_query + row < length)
            output.row<uint4>(row)[at % PIECES_PER_ROW] =
                reinterpret_cast<uint4 *>(rows[row])[at % PIECES_PER_ROW];
}

#if IS_SPLIT
// Adds the splits' shares in order. A thread takes four channels. The grid's y is 0 for grad_k and
// 1 for grad_v.
extern "C" __global__ void finish_keys(Heads grad_k, Heads grad_v, const float4 *shares,
                                       int all_kv_heads, int kv_length, int splits) {
    u64 pieces = u64(all_kv_heads) * kv_length * (HEAD_DIM / 4);
    u64 piece = u64(blockIdx.x) * blockDim.x + threadIdx.x, row = piece / (HEAD_DIM / 4);
    if (piece >= pieces)
        return;
    float4 sum = {};
    for (int split = 0; split < splits; split++)
        sum = sum + shares[(2 * split + blockIdx.y) * pieces + piece];
    Heads gradient = blockIdx.y ? grad_v : grad_k;
    gradient.head(row / kv_length).row<uint2>(row % kv_length)[piece % (HEAD_DIM / 4)] = {
        Half::pack(sum.x, sum.y), Half::pack(sum.z, sum.w)};
}
#endif
