// The backward pass on Hopper. The first warpgroup only moves data, by TMA. Each of the other two
// holds 64 keys, and computes by wgmma. For each tile of queries:
//
//   S = k qᵀ, dP = v grad_oᵀ          two products
//   P = exp(S - lse)                  during the product for dP
//   dS = P (dP - grad_o · o)          which also goes to shared memory
//   grad_v += P grad_o                from registers
//   grad_k += dS q                    from registers
//   grad_qᵀ += kᵀ dS                  half of the result, over both warpgroups' keys
//
// With PING_PONG the warpgroups take turns at the first two products and at the last three, so one
// computes P and dS while the other's products run:
//
//   tensor cores:   S dP of 0    S dP of 1    dV dQ dK of 0    dV dQ dK of 1    S dP of 0 ...
//   other units:                 P dS of 0    P dS of 1        0 sends its dQ   1 sends its dQ
#pragma once

#include "hopper_movers.cuh"

constexpr int FIRST_TURN_BARRIER = 1, END_BARRIER = FIRST_TURN_BARRIER + WARPGROUPS;
constexpr int CONSUMER_THREADS = WARPGROUPS * WARPGROUP_THREADS;

// A warpgroup's keys or values, as the left operand of a product over the channels.
template <bool IS_HELD> struct LeftOperand {
    u32 words[IS_HELD ? 4 * CHANNEL_STEPS : 1];

    DEVICE void load(const u8 *slice) {
        if constexpr (IS_HELD) {
#pragma unroll
            for (int step = 0; step < CHANNEL_STEPS; step++)
                load_left_operand<TILE_N>(words + 4 * step, slice, step);
            pin(words);
        }
    }

    template <bool ADD>
    DEVICE void multiply(Scores &product, const u8 *slice, const u8 *tile, int step) const {
        auto right = MatrixDescriptor::swizzled(tile) + (step / 4 * QUERY_SLAB + step % 4 * 32);
        if constexpr (IS_HELD)
            wgmma_half<Half, ADD>(product, words + 4 * step, right);
        else
            wgmma_half<Half, ADD>(
                product, MatrixDescriptor::swizzled(slice) + (step / 4 * KEY_SLAB + step % 4 * 32),
                right);
    }

    DEVICE void start(Scores &product, const u8 *slice, const u8 *tile) const {
        wgmma_fence();
        multiply<false>(product, slice, tile, 0);
#pragma unroll
        for (int step = 1; step < CHANNEL_STEPS; step++)
            multiply<true>(product, slice, tile, step);
        wgmma_commit();
    }
};

// A computing warpgroup.
struct Consumer {
    Shared &shared;
    Keys keys;
    RingPosition<STAGES> ring;
    RingPosition<2> exchange; // of the scores' gradients
    LeftOperand<HELD >= 2> own_keys;
    LeftOperand<HELD >= 1> own_values;

    DEVICE const u8 *slice_of(const u8 *tile) const {
        return tile + keys.slice * WARPGROUP_ROWS * SLAB_ROW_BYTES;
    }

    DEVICE void wait_for_turn() const {
        if (PING_PONG)
            named_barrier_wait(FIRST_TURN_BARRIER + keys.slice, CONSUMER_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_barrier_arrive(FIRST_TURN_BARRIER + (keys.slice ^ 1), CONSUMER_THREADS);
    }

    // sums += left · tile, over the tile's queries.
    static DEVICE void start_sums(u32 (&sums)[CHANNELS], const PackedScores &left, const u8 *tile) {
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < QUERY_STEPS; step++)
            wgmma_half<Half, true, true>(sums, left + 4 * step,
                                         MatrixDescriptor::swizzled(tile, QUERY_SLAB) +
                                             step * 16 * SLAB_ROW_BYTES);
        wgmma_commit();
    }

    // Each four registers are 16 keys by 16 queries, and are stored transposed. Two buffers
    // suffice: the other warpgroup shares a tile only after it has finished with the one before.
    DEVICE void share(const PackedScores &grad_scores) {
        u8 *row = shared.grad_scores[exchange.slot] +
                  strip_offset<TILE_M>(lane() % 8 + lane() / 16 * 8,
                                       2 * keys.warp_row() + lane() / 8 % 2 * 16);
#pragma unroll
        for (int step = 0; step < QUERY_STEPS; step++)
            store_matrices<true>(row + 16 * step * STRIP_BYTES, grad_scores + 4 * step);
        fence_for_async_readers();
        shared.grad_scores_written[exchange.slot].arrive_as_warp();
    }

    DEVICE void start_part(u32 (&part)[PART_REGISTERS]) {
        shared.grad_scores_written[exchange.slot].wait(exchange.parity);
        auto left = MatrixDescriptor::swizzled(
            shared.tiles.keys + slab_of_part(keys.slice) * KEY_SLAB, KEY_SLAB);
        auto right = MatrixDescriptor::strips(shared.grad_scores[exchange.slot] +
                                                  first_query_of_part(keys.slice) * STRIP_BYTES,
                                              TILE_M);
        wgmma_fence();
        wgmma_half<Half, false, false, true>(part, left, right);
#pragma unroll
        for (int step = 1; step < KEY_STEPS; step++)
            wgmma_half<Half, true, false, true>(part, left + step * 16 * SLAB_ROW_BYTES,
                                                right + step * 32 * TILE_M);
        wgmma_commit();
    }

    DEVICE void send(const u32 (&part)[PART_REGISTERS], Visit visit) {
#if BULK_SUMS
        // The buffer is used once for each tile, and `exchange` changes its slot as often.
        shared.part_free[keys.slice].wait(exchange.slot ^ 1);
#pragma unroll
        for (int i = 0; i < PART_REGISTERS; i += 4)
            *reinterpret_cast<uint4 *>(shared.parts[keys.slice].own(i)) = {
                part[i], part[i + 1], part[i + 2], part[i + 3]};
        fence_for_async_readers();
        shared.part_written[keys.slice].arrive_as_warp();
#else
        Part &sum = keys.problem.scratch.parts[keys.work.number(visit) * PARTS + keys.slice];
#pragma unroll
        for (int i = 0; i < PART_REGISTERS; i += 4)
            asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(sum.own(i)),
                         "f"(__uint_as_float(part[i])), "f"(__uint_as_float(part[i + 1])),
                         "f"(__uint_as_float(part[i + 2])), "f"(__uint_as_float(part[i + 3]))
                         : "memory");
#endif
    }

    DEVICE void step(Visit visit) {
        const u8 *queries = shared.tiles.queries[ring.slot];
        const u8 *grad_o = shared.tiles.grad_o[ring.slot];
        const Statistics &statistics = shared.statistics[ring.slot];
        Scores scores, grad_weights;
        PackedScores weights, grad_scores;

        shared.queries_loaded[ring.slot].wait(ring.parity);
        wait_for_turn();
        own_keys.start(scores, slice_of(shared.tiles.keys), queries);
        shared.grad_o_loaded[ring.slot].wait(ring.parity);
        own_values.start(grad_weights, slice_of(shared.tiles.values), grad_o);
        pass_turn();
        wgmma_wait<1>();
        pin(scores);
        keys.weigh(scores, weights, statistics, visit);
        if (!ROUND_FIRST)
            pin(scores);
        if (Keys::WEIGHTS_COME_FIRST)
            pin(weights);
        if (EARLY_DV)
            start_sums(keys.grad_v, weights, grad_o);
        wgmma_wait<EARLY_DV>();
        pin(grad_weights);
        Keys::differentiate(grad_scores, weights, scores, grad_weights, statistics);
        share(grad_scores);
        pin(grad_scores);

        u32 part[PART_REGISTERS];
        if (!EARLY_DV)
            pin(weights);
        wait_for_turn();
        if (!EARLY_DV)
            start_sums(keys.grad_v, weights, grad_o);
        if (!LATE_DQ)
            start_part(part);
        start_sums(keys.grad_k, grad_scores, queries);
        if (LATE_DQ)
            start_part(part);
        pass_turn();
        wgmma_wait<1>();
        if (LATE_DQ) {
            shared.queries_free[ring.slot].arrive_as_warp();
            wgmma_wait<0>();
        }
        pin(part);
        send(part, visit);
        if (!LATE_DQ) {
            wgmma_wait<0>();
            shared.queries_free[ring.slot].arrive_as_warp();
        }
        pin(keys.grad_k);
        pin(keys.grad_v);
        pin(weights);
        pin(grad_scores);
        ring.advance();
        exchange.advance();
    }

    DEVICE void run() {
        const Work &work = keys.work;
        if (keys.slice == 1)
            pass_turn();
        shared.keys_loaded.wait(0);
        shared.values_loaded.wait(0);
        own_keys.load(slice_of(shared.tiles.keys));
        own_values.load(slice_of(shared.tiles.values));
        pin(keys.grad_k);
        pin(keys.grad_v);
#pragma unroll 1
        for (Visit visit = work.first_visit(); work.includes(visit); work.advance(visit))
            step(visit);
        if (keys.slice == 0) // so that no barrier is left with arrivals
            wait_for_turn();
        named_barrier_wait(END_BARRIER, CONSUMER_THREADS);
        keys.write_gradients(shared.tiles);
    }
};

constexpr int THREADS = WARPGROUP_THREADS + CONSUMER_THREADS;

#define MATRIX const __grid_constant__ TensorMap

DEVICE void differentiate(const Problem &problem, const TensorMap &q, const TensorMap &k,
                          const TensorMap &v, const TensorMap &grad_o) {
    extern __shared__ __align__(1024) u8 shared_bytes[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_bytes);
    if (threadIdx.x == 0)
        shared.work = Work::of(problem, take_unit(problem));
    else if (threadIdx.x == 32)
        shared.init();
    else if (threadIdx.x == 64)
        prefetch_map(k), prefetch_map(v), prefetch_map(q), prefetch_map(grad_o);
    __syncthreads();

    int warp = warp_uniform(threadIdx.x / 32);
    if (warp < 4) {
        shrink_registers<24>();
        if (warp == 0 && elected())
            Loader{shared, problem, q, k, v, grad_o}.run();
#if BULK_SUMS
        if (warp >= 1 && warp <= PARTS && elected())
            Adder{shared, problem, warp - 1}.run();
#endif
    } else {
        grow_registers<240>();
        Consumer{shared, {problem, shared.work.as_uniform(), warp / 4 - 1}}.run();
    }
}
