// Attention on sm_80 and later. Every warp copies, by cp.async, and computes, by mma.sync. A block
// takes one stripe.
//
//   start copying the queries, and the first STAGES - 1 tiles of keys and values
//   for each tile j, the low-precision ones first:
//       wait for tile j, and for all warps to have finished tile j - 1
//       start copying tile j + STAGES - 1 into the slot that tile j - 1 had
//       S = q k[j]ᵀ;  P = online softmax of S;  O += P v[j]
//   write O / the row sums over the queries in shared memory, and copy that to o
#pragma once

#include "portable_tiles.cuh"
#include "rows.cuh"

struct Shared {
    u8 queries[SLICES][SLICE_BYTES]; // each becomes its own output
    u8 keys[STAGES][TILE_BYTES], values[STAGES][TILE_BYTES];
    KeyTile tiles[STAGES];
};
static_assert(sizeof(Shared) + PARTIAL_BYTES <= SHARED_BYTES, "the spec must ask for enough");

DEVICE void copy_bytes(u8 *tile, const u8 *stored) {
#pragma unroll
    for (int first = 0; first < LOW_TILE_BYTES; first += THREADS * 16)
        if (LOW_TILE_BYTES % (THREADS * 16) == 0 || first + threadIdx.x * 16 < LOW_TILE_BYTES)
            copy_async(tile + first + threadIdx.x * 16, stored + first + threadIdx.x * 16);
}

// If all four tensors are DENSE, a thread's addresses are constant offsets from one pointer.
template <bool DENSE> struct Block {
    Shared &shared;
    const Problem &problem;
    const Heads &o, &q, &k, &v;
    TileWalk walk;
    Work work;
    RingPosition<STAGES> copying, reading;
    Rows rows[OWN_SLICES];

    static DEVICE int slice_number(int own) {
        return threadIdx.x / WARPGROUP_THREADS * OWN_SLICES + own;
    }

    static DEVICE Matrix dense_rows(const Heads &tensor, u64 first) {
        return Matrix{reinterpret_cast<u8 *>(tensor.data), ROW_BYTES}.from(first);
    }

    // Of `q` or `o`.
    DEVICE Matrix rows_from(const Heads &tensor, int query) const {
        return DENSE ? dense_rows(tensor, u64(work.head) * problem.mask.length + query)
                     : tensor.head(work.batch, work.head - work.batch * problem.heads).from(query);
    }

    // Of `k` or `v`.
    DEVICE Matrix tile_of(const Heads &tensor, KeyTile tile) const {
        return DENSE
                   ? dense_rows(tensor, u64(walk.kv_head) * problem.mask.kv_length + tile.first_key)
                   : tensor.head(walk.batch, walk.own_kv_head()).from(tile.first_key);
    }

    DEVICE void copy_queries() {
        for (int slice = 0; slice < SLICES; slice++) {
            int query = work.first_query + slice * WARPGROUP_ROWS;
            copy_halves<WARPGROUP_ROWS>(shared.queries[slice], rows_from(q, query),
                                        problem.mask.length - query);
        }
        copy_commit();
    }

    // A group is committed even when no tile is left, so that waits can count groups.
    DEVICE void copy_next_tile() {
        int slot = copying.slot;
        if (KeyTile tile; walk.next(tile)) {
            u64 bytes = walk.stored(tile) * LOW_TILE_BYTES;
            int present = problem.mask.kv_length - tile.first_key;
            if (tile.low)
                copy_bytes(shared.keys[slot], problem.k8 + bytes);
            else
                copy_halves<TILE_N>(shared.keys[slot], tile_of(k, tile), present);
            if (FP8_VALUES && tile.low)
                copy_bytes(shared.values[slot], problem.v8 + bytes);
            else
                copy_halves<TILE_N>(shared.values[slot], tile_of(v, tile), present);
            if (threadIdx.x == 0)
                shared.tiles[slot] = tile;
        }
        copy_commit();
        copying.advance();
    }

    template <bool INT8>
    DEVICE void multiply_keys(u32 (&scores)[OWN_SLICES][SCORES],
                              Queries<INT8> (&queries)[OWN_SLICES]) {
#pragma unroll
        for (int step = 0; step < Queries<INT8>::STEPS; step++) {
            if (!INT8 && !HOLD_QUERIES)
                FOR_OWN_SLICES(s)
            load_left_operand(queries[s].words + 4 * step, shared.queries[slice_number(s)], step);
#pragma unroll
            for (int key = 0; key < TILE_N; key += 16) {
                u32 b[4];
                load_operands<TILE_N, INT8>(b, shared.keys[reading.slot], key, step);
                constexpr auto mma = INT8 ? mma_i8 : mma_half<Half>;
                FOR_OWN_SLICES(s) {
                    mma(scores[s] + key / 2, queries[s].words + 4 * step, b);
                    mma(scores[s] + key / 2 + 4, queries[s].words + 4 * step, b + 2);
                }
            }
        }
    }

    template <bool FP8> DEVICE void multiply_values(const Probabilities<FP8> (&p)[OWN_SLICES]) {
        const u8 *tile = shared.values[reading.slot];
#pragma unroll
        for (int step = 0; step < Probabilities<FP8>::STEPS; step++) {
#pragma unroll
            for (int channel = 0; channel < HEAD_DIM; channel += 16) {
                u32 b[4];
                if (FP8)
                    load_operands<HEAD_DIM, true>(b, tile, channel, step);
                else
                    load_transposed_operands<TILE_N>(b, tile, channel, step);
                constexpr auto mma = FP8 ? mma_e4m3 : mma_half<Half>;
                FOR_OWN_SLICES(s) {
                    mma(rows[s].output + channel / 2, p[s].words + 4 * step, b);
                    mma(rows[s].output + channel / 2 + 4, p[s].words + 4 * step, b + 2);
                }
            }
        }
    }

    // All tiles of one precision.
    template <bool INT8> DEVICE void consume(int tiles) {
        if (tiles == 0)
            return;
        Queries<INT8> queries[OWN_SLICES];
        FOR_OWN_SLICES(s) queries[s].load(shared.queries[slice_number(s)], problem, work);
#pragma unroll 1
        for (int left = tiles; left > 0; left--, reading.advance()) {
            // After this barrier the tile is whole, and no warp still reads the one before it.
            copy_wait<STAGES - 2>();
            __syncthreads();
            copy_next_tile();

            u32 scores[OWN_SLICES][SCORES] = {};
            multiply_keys(scores, queries);
            KeyTile tile = shared.tiles[reading.slot];
            Probabilities<INT8 && FP8_VALUES> p[OWN_SLICES];
            FOR_OWN_SLICES(s) {
                rows[s].template absorb<false>(scores[s], queries[s], tile, problem, work,
                                               slice_number(s), p[s], [] {});
                rows[s].template correct_output<INT8 && FP8_VALUES>(s);
            }
            multiply_values(p);
        }
        if constexpr (INT8)
            FOR_OWN_SLICES(s) rows[s].leave_low_precision(queries[s], problem, work, s);
    }

    // Through shared memory, so that whole lines are written. Each warp has its own rows there.
    DEVICE void store() {
        __syncwarp();
        FOR_OWN_SLICES(s) {
            u8 *slice = shared.queries[slice_number(s)];
            rows[s].write_output(slice);
            __syncwarp();
            u32 row = threadIdx.x / 32 % 4 * 16 + lane() / PIECES_PER_ROW;
            u32 byte = lane() % PIECES_PER_ROW * 16;
            int query = work.first_query + slice_number(s) * WARPGROUP_ROWS + row;
            Matrix output = rows_from(o, query);
#pragma unroll
            for (int first = 0; first < 16; first += 32 / PIECES_PER_ROW) {
                if (query + first < problem.mask.length)
                    *reinterpret_cast<uint4 *>(output.first + byte) = *reinterpret_cast<uint4 *>(
                        slice + swizzled_offset<WARPGROUP_ROWS>(row + first, byte));
                output = output.from(32 / PIECES_PER_ROW);
            }
        }
    }

    DEVICE void run() {
        copy_queries();
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++)
            copy_next_tile();
        copy_wait<STAGES - 1>();
        __syncthreads();

        if constexpr (ROUTED)
            consume<true>(work.low_tiles);
        consume<false>(work.exact_tiles);
        FOR_OWN_SLICES(s) rows[s].write_statistics(problem, work, slice_number(s));
        store();
    }
};

#define MATRIX const __grid_constant__ Heads

DEVICE void attend(const Problem &problem, const Heads &o, const Heads &q, const Heads &k,
                   const Heads &v) {
    extern __shared__ __align__(128) u8 shared_bytes[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_bytes);
    Stripe stripe;
    Schedule{problem}.next(stripe);
    TileWalk walk(problem, stripe);
    int queries = problem.mask.length, keys = problem.mask.kv_length;
    if (o.is_dense(queries) & q.is_dense(queries) & k.is_dense(keys) & v.is_dense(keys))
        Block<true>{shared, problem, o, q, k, v, walk, walk.work()}.run();
    else
        Block<false>{shared, problem, o, q, k, v, walk, walk.work()}.run();
}
