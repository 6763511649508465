// Attention on Hopper. The first warpgroup only moves data, by TMA; the others compute, by wgmma.
//
//   warp 1: QueryMover          shared memory               WARPGROUPS x Consumer
//     q  ------------------>  queries[QUERY_BUFFERS]  --->  for each tile j of keys:
//   warp 0: KeyLoader                                         S = q k[j]ᵀ           wgmma
//     k  ------------------>  keys[STAGES]  ------------->    P = online softmax of S
//     v  ------------------>  values[STAGES]  ----------->    O += P v[j]           wgmma
//   warp 1: QueryMover
//     o  <------------------  the queries' own buffer  <--  O / the row sums
//
// Each slot has two barriers: one says that it is loaded, and the other that it may be reused.
// A stripe of queries visits all its low-precision tiles first, and then its 16-bit ones.
//
// Tensor cores are kept busy during the softmax in two ways:
//
//   OVERLAP, within a warpgroup     tensor cores:  S[j]  O += P[j-1] v[j-1]  S[j+1] ...
//                                   other units:         softmax of S[j]
//
//   PING_PONG, between warpgroups   warpgroup 0:   products  softmax   products ...
//                                   warpgroup 1:             products  softmax  ...
#pragma once

#include "hopper_loaders.cuh"
#include "rows.cuh"

constexpr int FIRST_TURN_BARRIER = 1, FIRST_OUTPUT_BARRIER = FIRST_TURN_BARRIER + WARPGROUPS;

// A computing warpgroup.
struct Consumer {
    Shared &shared;
    const Problem &problem;
    int index;
    RingPosition<QUERY_BUFFERS> query_ring;
    RingPosition<SLOTS> key_ring, value_ring;
    Rows rows[OWN_SLICES];

    using Scores = u32[OWN_SLICES][SCORES];

    DEVICE const Work &work() const {
        return shared.work[query_ring.slot];
    }

    DEVICE u8 *slice(int own) const {
        return shared.queries[query_ring.slot][index * OWN_SLICES + own];
    }

    // With PING_PONG the warpgroups issue their products in turn, so that one's softmax runs beside
    // another's products.
    DEVICE void wait_for_turn() const {
        if (PING_PONG)
            named_barrier_wait(FIRST_TURN_BARRIER + index, 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_barrier_arrive(FIRST_TURN_BARRIER + (index + 1 == WARPGROUPS ? 0 : index + 1),
                                 2 * WARPGROUP_THREADS);
    }

    template <bool ADD, bool INT8>
    DEVICE void multiply_keys(u32 (&scores)[SCORES], const Queries<INT8> &queries, int own,
                              int step) {
        const u8 *tile = tile_in(shared.keys, key_ring.slot, INT8);
        auto keys = INT8 ? MatrixDescriptor::strips(tile, TILE_N) + step * 32 * TILE_N
                         : MatrixDescriptor::swizzled(tile) + (step / 4 * KEY_SLAB + step % 4 * 32);
        if constexpr (INT8)
            wgmma_i8<ADD>(scores, queries.words + 4 * step, keys);
        else if constexpr (HOLD_QUERIES)
            wgmma_half<Half, ADD>(scores, queries.words + 4 * step, keys);
        else
            wgmma_half<Half, ADD>(scores,
                                  MatrixDescriptor::swizzled(slice(own)) +
                                      (step / 4 * QUERY_SLAB + step % 4 * 32),
                                  keys);
    }

    template <bool INT8>
    DEVICE void start_scores(Scores &scores, const Queries<INT8> (&queries)[OWN_SLICES]) {
        wgmma_fence();
        FOR_OWN_SLICES(s) {
            multiply_keys<false>(scores[s], queries[s], s, 0);
#pragma unroll
            for (int step = 1; step < Queries<INT8>::STEPS; step++)
                multiply_keys<true>(scores[s], queries[s], s, step);
        }
        wgmma_commit();
    }

    template <bool FP8> DEVICE void start_values(const Probabilities<FP8> (&p)[OWN_SLICES]) {
        FOR_OWN_SLICES(s) {
            rows[s].correct_output<FP8>(s);
            pin(rows[s].output);
        }
        shared.values_loaded[value_ring.slot].wait(value_ring.parity);
        const u8 *tile = tile_in(shared.values, value_ring.slot, FP8);
        wgmma_fence();
        FOR_OWN_SLICES(s) {
#pragma unroll
            for (int step = 0; step < p[s].STEPS; step++) {
                if constexpr (FP8)
                    wgmma_e4m3<true>(rows[s].output, p[s].words + 4 * step,
                                     MatrixDescriptor::strips(tile, HEAD_DIM) +
                                         step * 32 * HEAD_DIM);
                else
                    wgmma_half<Half, true, true>(rows[s].output, p[s].words + 4 * step,
                                                 MatrixDescriptor::swizzled(tile, KEY_SLAB) +
                                                     step * 16 * SLAB_ROW_BYTES);
            }
        }
        wgmma_commit();
    }

    template <bool FP8> DEVICE void finish_values(Probabilities<FP8> (&p)[OWN_SLICES]) {
        wgmma_wait<0>();
        FOR_OWN_SLICES(s) {
            pin(rows[s].output);
            pin(p[s].words);
        }
        shared.values_free[value_ring.slot].arrive_as_warp<CLUSTER>();
        value_ring.advance();
    }

    // Adds the previous tile to the output, and finds the next one's probabilities. With OVERLAP
    // the previous tile's P·V runs during this one's softmax.
    template <bool FIRST, bool INT8, bool FP8>
    DEVICE void step(const Queries<INT8> (&queries)[OWN_SLICES],
                     Probabilities<FP8> (&previous)[OWN_SLICES],
                     Probabilities<FP8> (&next)[OWN_SLICES]) {
        constexpr bool OVERLAPPING = OVERLAP && !FIRST;
        if (!OVERLAP && !FIRST) {
            start_values(previous);
            finish_values(previous);
        }
        Scores scores;
        shared.keys_loaded[key_ring.slot].wait(key_ring.parity);
        if (!FIRST)
            wait_for_turn();
        start_scores(scores, queries);
        if (OVERLAPPING)
            start_values(previous);
        if (!FIRST)
            pass_turn();
        KeyTile tile = shared.tiles[key_ring.slot];
        wgmma_wait<OVERLAPPING>();
        FOR_OWN_SLICES(s) pin(scores[s]);
        shared.keys_free[key_ring.slot].arrive_as_warp<CLUSTER>();
        key_ring.advance();
        FOR_OWN_SLICES(s) {
            rows[s].absorb<FIRST>(scores[s], queries[s], tile, problem, work(),
                                  index * OWN_SLICES + s, next[s], [&] {
                                      if (OVERLAPPING && s == 0)
                                          finish_values(previous);
                                  });
            pin(next[s].words);
        }
    }

    // All tiles of one precision, so that a loop has one kind of instruction.
    template <bool INT8> DEVICE void consume(int tiles) {
        if (tiles == 0)
            return;
        Queries<INT8> queries[OWN_SLICES];
        FOR_OWN_SLICES(s) {
            queries[s].load(slice(s), problem, work());
            if (INT8 || HOLD_QUERIES)
                pin(queries[s].words);
        }
        Probabilities<INT8 && FP8_VALUES> p[OWN_SLICES], other[OWN_SLICES];
        step<true>(queries, p, p);
#pragma unroll 1
        for (int left = tiles - 1; left > 0; left--) {
            if (SPECULATE && OVERLAP) { // it writes probabilities while the last are being read
                step<false>(queries, p, other);
                if (--left == 0) {
                    FOR_OWN_SLICES(s) p[s] = other[s];
                    break;
                }
                step<false>(queries, other, p);
            } else {
                step<false>(queries, p, p);
            }
        }
        start_values(p);
        finish_values(p);
        if constexpr (INT8)
            FOR_OWN_SLICES(s) rows[s].leave_low_precision(queries[s], problem, work(), s);
    }

    DEVICE void run() {
        if (index == WARPGROUPS - 1)
            pass_turn();
        for (bool is_last = false; !is_last; query_ring.advance()) {
            FOR_OWN_SLICES(s) rows[s] = {};
            shared.queries_loaded[query_ring.slot].wait(query_ring.parity);
            if constexpr (ROUTED)
                consume<true>(warp_uniform(work().low_tiles));
            consume<false>(warp_uniform(work().exact_tiles));
            is_last = warp_uniform(shared.is_last[query_ring.slot]);

            FOR_OWN_SLICES(s) rows[s].write_statistics(problem, work(), index * OWN_SLICES + s);
            if (!HOLD_QUERIES) // another warp's products may still be reading the queries
                named_barrier_wait(FIRST_OUTPUT_BARRIER + index, WARPGROUP_THREADS);
            FOR_OWN_SLICES(s) rows[s].write_output(slice(s));
            fence_for_async_readers();
            shared.output_written[query_ring.slot].arrive_as_warp();
        }
    }
};

// The loaders keep few of the block's registers, and the consumers share the rest.
constexpr int THREADS = (WARPGROUPS + 1) * WARPGROUP_THREADS;
constexpr int LOADER_REGISTERS = WARPGROUPS == 2 ? 24 : 32;
constexpr int CONSUMER_REGISTERS = WARPGROUPS == 2 ? 240 : WARPGROUPS == 3 ? 160 : 112;

#define MATRIX const __grid_constant__ TensorMap

DEVICE void attend(const Problem &problem, const TensorMap &o, const TensorMap &q,
                   const TensorMap &k, const TensorMap &v) {
    extern __shared__ __align__(1024) u8 shared_bytes[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_bytes);
    if (threadIdx.x == 0)
        shared.init();
    cluster_sync<CLUSTER>();

    int warp = warp_uniform(threadIdx.x / 32);
    if (warp < 4) {
        if (WARPGROUPS > 1)
            shrink_registers<LOADER_REGISTERS>();
        if (warp == 0)
            KeyLoader{shared, problem, k, v}.run();
        else if (warp == 1)
            QueryMover{shared, problem, q, o}.run();
    } else {
        if (WARPGROUPS > 1)
            grow_registers<CONSUMER_REGISTERS>();
        Consumer{shared, problem, warp / 4 - 1}.run();
    }
}
