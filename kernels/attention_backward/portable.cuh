// The backward pass on sm_80 and later. Every warp copies, by cp.async, and computes, by mma.sync.
// hopper.cuh has the formulas.
//
//   start copying the keys, the values, and the first STAGES - 1 tiles of queries
//   for each tile j of queries:
//       wait for tile j, and for all warps to have finished tile j - 1
//       start copying tile j + STAGES - 1 into the slot that tile j - 1 had
//       S, P, grad_v, dP, dS and grad_k, for the warp's 16 keys
//       exchange dS through shared memory
//       add the warp's 16 channels of each part of grad_q to global memory
#pragma once

#include "keys.cuh"
#include "portable_tiles.cuh"

struct Shared {
    Tiles tiles;
    u8 grad_scores[GRAD_SCORES_BYTES]; // strips in which a row is a key
    Statistics statistics[STAGES];
    Work work;
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the spec must ask for enough");

struct Block {
    Shared &shared;
    const Problem &problem;
    const Heads &q, &k, &v, &grad_o;
    Keys keys;
    Visit copied;
    RingPosition<STAGES> copying, reading;

    // A group is committed even when no tile is left, so that waits can count groups.
    DEVICE void copy_next_tile() {
        const Work &work = shared.work;
        if (work.includes(copied)) {
            int slot = copying.slot, query = copied.tile * TILE_M;
            int present = problem.mask.length - query;
            copy_halves<TILE_M>(shared.tiles.queries[slot],
                                q.head(work.batch, copied.head).from(query), present);
            copy_halves<TILE_M>(shared.tiles.grad_o[slot],
                                grad_o.head(work.batch, copied.head).from(query), present);
            const Statistics *statistics = problem.scratch.statistics + work.number(copied);
            if (threadIdx.x < sizeof(Statistics) / 16)
                copy_async(reinterpret_cast<uint4 *>(shared.statistics + slot) + threadIdx.x,
                           reinterpret_cast<const uint4 *>(statistics) + threadIdx.x);
            work.advance(copied);
        }
        copy_commit();
        copying.advance();
    }

    // product = own · tileᵀ, over the channels.
    DEVICE void multiply(Scores &product, const u8 *own, const u8 *tile) const {
#pragma unroll
        for (int step = 0; step < CHANNEL_STEPS; step++) {
            u32 a[4], b[4];
            load_left_operand<TILE_N>(a, own + keys.slice * WARPGROUP_ROWS * SLAB_ROW_BYTES, step);
#pragma unroll
            for (int query = 0; query < TILE_M; query += 16) {
                load_operands<TILE_M, false>(b, tile, query, step);
                mma_half<Half>(product + query / 2, a, b);
                mma_half<Half>(product + query / 2 + 4, a, b + 2);
            }
        }
    }

    // sums += left · tile, over the tile's queries.
    static DEVICE void add_sums(u32 (&sums)[CHANNELS], const PackedScores &left, const u8 *tile) {
#pragma unroll
        for (int step = 0; step < QUERY_STEPS; step++) {
#pragma unroll
            for (int channel = 0; channel < HEAD_DIM; channel += 16) {
                u32 b[4];
                load_transposed_operands<TILE_M>(b, tile, channel, step);
                mma_half<Half>(sums + channel / 2, left + 4 * step, b);
                mma_half<Half>(sums + channel / 2 + 4, left + 4 * step, b + 2);
            }
        }
    }

    DEVICE void share(const PackedScores &grad_scores) const {
        u8 *own = shared.grad_scores +
                  strip_offset<TILE_N>(keys.slice * WARPGROUP_ROWS + own_row(), lane() % 4 * 4);
#pragma unroll
        for (int i = 0; i < SCORES; i += 2)
            *reinterpret_cast<u32 *>(own + strip_offset<TILE_N>(8 * row_of(i), 2 * column_of(i))) =
                grad_scores[i / 2];
    }

    // Both operands have a key in each row, so both are loaded transposed.
    DEVICE void add_part(int part, Part &sum, bool is_first) const {
        u32 sums[PART_REGISTERS] = {};
        int channel = slab_of_part(part) * SLAB_CHANNELS + threadIdx.x / 32 % 4 * 16;
        const u8 *right =
            shared.grad_scores +
            strip_offset<TILE_N>(lane() % 16, 2 * first_query_of_part(part) + lane() / 16 * 16);
#pragma unroll
        for (int step = 0; step < KEY_STEPS; step++) {
            u32 b[4];
            load_transposed_operands<TILE_N>(b, shared.tiles.keys, channel, step);
            u32 a[4] = {b[0], b[2], b[1], b[3]};
#pragma unroll
            for (int query = 0; query < PART_QUERIES; query += 16) {
                load_matrices<true>(b, right + strip_offset<TILE_N>(16 * step, 2 * query));
                mma_half<Half>(sums + query / 2, a, b);
                mma_half<Half>(sums + query / 2 + 4, a, b + 2);
            }
        }
#pragma unroll
        for (int i = 0; i < PART_REGISTERS; i++) {
            if (is_first)
                *sum.own(i) = __uint_as_float(sums[i]);
            else
                atomicAdd(sum.own(i), __uint_as_float(sums[i]));
        }
    }

    // The whole block takes one turn, which it counts at the tile's first part.
    DEVICE void step(Visit visit) {
        // After this barrier the tile is whole, and no warp still reads the one before it.
        copy_wait<STAGES - 2>();
        __syncthreads();
        copy_next_tile();

        const u8 *queries = shared.tiles.queries[reading.slot];
        const u8 *output_gradient = shared.tiles.grad_o[reading.slot];
        const Statistics &statistics = shared.statistics[reading.slot];
        Scores scores = {}, grad_weights = {};
        PackedScores weights, grad_scores;
        multiply(scores, shared.tiles.keys, queries);
        keys.weigh(scores, weights, statistics, visit);
        add_sums(keys.grad_v, weights, output_gradient);
        multiply(grad_weights, shared.tiles.values, output_gradient);
        Keys::differentiate(grad_scores, weights, scores, grad_weights, statistics);
        share(grad_scores);
        add_sums(keys.grad_k, grad_scores, queries);

        u64 first_part = shared.work.number(visit) * PARTS;
        u32 turn = IN_ORDER ? shared.work.turn(problem.mask, visit) : 0;
        if (IN_ORDER && threadIdx.x == 0)
            wait_for_turn_to_add(problem.scratch.turns + first_part, turn);
        __syncthreads();
#pragma unroll 1
        for (int part = keys.slice; part < PARTS; part += WARPGROUPS)
            add_part(part, problem.scratch.parts[first_part + part], IN_ORDER && turn == 0);
        if (IN_ORDER) {
            __syncthreads();
            if (threadIdx.x == 0)
                end_turn_to_add(problem.scratch.turns + first_part);
        }
        reading.advance();
    }

    DEVICE void run() {
        const Work &work = shared.work;
        int present = problem.mask.kv_length - work.first_key;
        copy_halves<TILE_N>(shared.tiles.keys,
                            k.head(work.batch, work.kv_head).from(work.first_key), present);
        copy_halves<TILE_N>(shared.tiles.values,
                            v.head(work.batch, work.kv_head).from(work.first_key), present);
        copied = work.first_visit();
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; stage++)
            copy_next_tile();
#pragma unroll 1
        for (Visit visit = work.first_visit(); work.includes(visit); work.advance(visit))
            step(visit);
        copy_wait<0>();
        __syncthreads();
        keys.write_gradients(shared.tiles);
    }
};

#define MATRIX const __grid_constant__ Heads

DEVICE void differentiate(const Problem &problem, const Heads &q, const Heads &k, const Heads &v,
                          const Heads &grad_o) {
    extern __shared__ __align__(128) u8 shared_bytes[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_bytes);
    if (threadIdx.x == 0)
        shared.work = Work::of(problem, take_unit(problem));
    __syncthreads();
    int slice = threadIdx.x / WARPGROUP_THREADS;
    Block{shared, problem, q, k, v, grad_o, {problem, shared.work, slice}}.run();
}
