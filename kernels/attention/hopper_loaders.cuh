// The Hopper path's two loading warps. Each follows the schedule by itself, so keys keep coming
// while a stripe's output is on its way out.
#pragma once

#include "hopper_shared.cuh"

// Brings queries in, and takes the output that replaces them out.
struct QueryMover {
    Shared &shared;
    const Problem &problem;
    const TensorMap &q, &o;
    RingPosition<QUERY_BUFFERS> loading, storing;

    template <class Move> DEVICE void for_each_slab(int slot, Move move) {
        const Work &work = shared.work[slot];
        int batch = work.batch, head = work.head - batch * problem.heads;
#pragma unroll 1
        for (int slice = 0; slice < SLICES; slice++)
            for (int slab = 0; slab < SLABS; slab++)
                move(
                    shared.queries[slot][slice] + slab * QUERY_SLAB,
                    {slab * SLAB_CHANNELS, work.first_query + slice * WARPGROUP_ROWS, head, batch});
    }

    DEVICE void load(Work work, bool is_last) {
        int slot = loading.slot;
        if (elected()) {
            shared.work[slot] = work;
            shared.is_last[slot] = is_last;
            shared.queries_loaded[slot].arrive_expecting(SLICES * SLICE_BYTES);
            for_each_slab(slot, [&](u8 *slab, int4 at) {
                tma_load(slab, q, at, shared.queries_loaded[slot]);
            });
        }
        __syncwarp();
        loading.advance();
    }

    DEVICE void store_oldest() {
        shared.output_written[storing.slot].wait(storing.parity);
        __syncwarp();
        if (elected()) {
            for_each_slab(storing.slot, [&](u8 *slab, int4 at) { tma_store(o, at, slab); });
            tma_store_commit();
            tma_store_wait<0>();
        }
        __syncwarp();
        storing.advance();
    }

    DEVICE void run() {
        Schedule schedule = {problem};
        Stripe stripe;
        int in_use = 0;
        for (bool more = schedule.next(stripe); more;) {
            Work work = TileWalk(problem, stripe).work();
            more = schedule.next(stripe);
            if (in_use == QUERY_BUFFERS)
                store_oldest();
            else
                in_use++;
            load(work, !more);
        }
#pragma unroll 1
        for (; in_use > 0; in_use--)
            store_oldest();
    }
};

// Fills the ring of keys and values. Each block of a cluster loads its part of a tile for all.
struct KeyLoader {
    Shared &shared;
    const Problem &problem;
    const TensorMap &k, &v;
    RingPosition<SLOTS> ring;
    u32 were_exact = 0; // a bit for each tile so far, with the latest lowest

    static DEVICE void load_halves(u8 *tile, const TensorMap &map, const TileWalk &walk,
                                   int first_key, Barrier &loaded) {
        int row = blockIdx.x % CLUSTER * (TILE_N / CLUSTER);
        loaded.arrive_expecting(TILE_BYTES);
        for (int slab = 0; slab < SLABS; slab++)
            tma_load<CLUSTER>(
                tile + slab * KEY_SLAB + row * SLAB_ROW_BYTES, map,
                {slab * SLAB_CHANNELS, first_key + row, walk.own_kv_head(), walk.batch}, loaded);
    }

    static DEVICE void load_bytes(u8 *tile, const u8 *tiles, u64 number, Barrier &loaded) {
        int part = LOW_TILE_BYTES / CLUSTER, offset = blockIdx.x % CLUSTER * part;
        loaded.arrive_expecting(LOW_TILE_BYTES);
        bulk_load<CLUSTER>(tile + offset, tiles + number * LOW_TILE_BYTES + offset, part, loaded);
    }

    // The tile in the stage's other slot must be finished too, unless both are 8-bit.
    DEVICE void wait_for_other_slot(Barrier (&free)[SLOTS], KeyTile tile) const {
        if (SPLIT_STAGES && (!tile.low || were_exact >> (STAGES - 1) & 1))
            free[(ring.slot + STAGES) % SLOTS].wait(ring.parity ^ (ring.slot < STAGES));
    }

    DEVICE void load(const TileWalk &walk, KeyTile tile) {
        int slot = ring.slot;
        shared.keys_free[slot].wait(ring.parity ^ 1);
        wait_for_other_slot(shared.keys_free, tile);
        __syncwarp();
        if (elected()) {
            shared.tiles[slot] = tile;
            u8 *keys = tile_in(shared.keys, slot, tile.low);
            if (tile.low)
                load_bytes(keys, problem.k8, walk.stored(tile), shared.keys_loaded[slot]);
            else
                load_halves(keys, k, walk, tile.first_key, shared.keys_loaded[slot]);
        }
        shared.values_free[slot].wait(ring.parity ^ 1);
        wait_for_other_slot(shared.values_free, tile);
        __syncwarp();
        if (elected()) {
            u8 *values = tile_in(shared.values, slot, tile.low);
            if (FP8_VALUES && tile.low)
                load_bytes(values, problem.v8, walk.stored(tile), shared.values_loaded[slot]);
            else
                load_halves(values, v, walk, tile.first_key, shared.values_loaded[slot]);
        }
        were_exact = were_exact << 1 | !tile.low;
        ring.advance();
    }

    DEVICE void run() {
        Schedule schedule = {problem};
        for (Stripe stripe; schedule.next(stripe);) {
            TileWalk walk(problem, stripe);
            for (KeyTile tile; walk.next(tile);)
                load(walk, tile);
        }
        // A block must outlast the other blocks' arrivals at its barriers.
        for (int slot = 0; CLUSTER > 1 && slot < SLOTS; slot++, ring.advance())
            shared.values_free[ring.slot].wait(ring.parity ^ 1);
    }
};
