// The Hopper path's shared memory, and the warps that move data into and out of it.
#pragma once

#include "keys.cuh"
#include "wgmma.cuh"

constexpr int KEY_SLAB = KEY_TILE_BYTES / SLABS, QUERY_SLAB = QUERY_TILE_BYTES / SLABS;
static_assert(QUERY_SLAB % 1024 == 0, "the swizzle needs aligned slabs");
static_assert(PARTS == WARPGROUPS, "each warpgroup has one part of grad_q");

struct Shared {
    Tiles tiles;
    u8 grad_scores[2][GRAD_SCORES_BYTES]; // strips in which a row is a query
#if BULK_SUMS
    Part parts[PARTS];
#endif
    Statistics statistics[STAGES]; // these come with the queries
    Work work;
    Barrier keys_loaded, values_loaded;
    Barrier queries_loaded[STAGES], queries_free[STAGES];
    Barrier grad_o_loaded[STAGES];
    Barrier grad_scores_written[2];
    Barrier part_written[PARTS], part_free[PARTS];

    DEVICE void init() {
        keys_loaded.init(1);
        values_loaded.init(1);
        for (int slot = 0; slot < STAGES; slot++) {
            queries_loaded[slot].init(1);
            grad_o_loaded[slot].init(1);
            queries_free[slot].init(4 * WARPGROUPS);
        }
        for (Barrier &written : grad_scores_written)
            written.init(4 * WARPGROUPS);
        for (int part = 0; part < PARTS; part++) {
            part_written[part].init(4);
            part_free[part].init(1);
        }
        fence_for_async_readers();
    }
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the spec must ask for enough");

// One thread brings in the block's keys and values, and then fills the ring.
struct Loader {
    Shared &shared;
    const Problem &problem;
    const TensorMap &q, &k, &v, &grad_o;

    template <int ROWS>
    DEVICE void load(u8 *tile, const TensorMap &map, int token, int head, Barrier &loaded,
                     int more_bytes = 0) const {
        loaded.arrive_expecting(ROWS * ROW_BYTES + more_bytes);
        for (int slab = 0; slab < SLABS; slab++)
            tma_load(tile + slab * ROWS * SLAB_ROW_BYTES, map,
                     {slab * SLAB_CHANNELS, token, head, shared.work.batch}, loaded);
    }

    DEVICE void run() const {
        const Work &work = shared.work;
        Tiles &tiles = shared.tiles;
        load<TILE_N>(tiles.keys, k, work.first_key, work.kv_head, shared.keys_loaded);
        load<TILE_N>(tiles.values, v, work.first_key, work.kv_head, shared.values_loaded);
        RingPosition<STAGES> ring;
        for (Visit visit = work.first_visit(); work.includes(visit); work.advance(visit)) {
            int slot = ring.slot, query = visit.tile * TILE_M;
            shared.queries_free[slot].wait(ring.parity ^ 1);
            load<TILE_M>(tiles.queries[slot], q, query, visit.head, shared.queries_loaded[slot],
                         sizeof(Statistics));
            bulk_load(shared.statistics + slot, problem.scratch.statistics + work.number(visit),
                      sizeof(Statistics), shared.queries_loaded[slot]);
            load<TILE_M>(tiles.grad_o[slot], grad_o, query, visit.head, shared.grad_o_loaded[slot]);
            ring.advance();
        }
    }
};

#if BULK_SUMS
// One thread adds a warpgroup's parts of grad_q to global memory, by the copy engine.
struct Adder {
    Shared &shared;
    const Problem &problem;
    int part;

    // Orders the copy engine's accesses with ordinary ones, such as those of a turn.
    static DEVICE void fence_copies() {
        asm volatile("fence.proxy.async.global;" ::: "memory");
    }

    DEVICE void start(Part *sum, bool is_first) const {
        u32 own = shared_address(shared.parts + part);
        if (is_first)
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(sum),
                         "r"(own), "n"(sizeof(Part))
                         : "memory");
        else
            asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32"
                         " [%0], [%1], %2;" ::"l"(sum),
                         "r"(own), "n"(sizeof(Part))
                         : "memory");
        tma_store_commit();
    }

    DEVICE void run() const {
        const Work &work = shared.work;
        u32 parity = 0;
        for (Visit visit = work.first_visit(); work.includes(visit); work.advance(visit)) {
            u64 number = work.number(visit) * PARTS + part;
            u32 turn = IN_ORDER ? work.turn(problem.mask, visit) : 0;
            if (IN_ORDER) {
                wait_for_turn_to_add(problem.scratch.turns + number, turn);
                fence_copies();
            }
            shared.part_written[part].wait(parity);
            parity ^= 1;
            start(problem.scratch.parts + number, IN_ORDER && turn == 0);
            tma_store_wait<0>();
            shared.part_free[part].arrive();
            if (IN_ORDER) {
                asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); // for the writes too
                fence_copies();
                end_turn_to_add(problem.scratch.turns + number);
            }
        }
    }
};
#endif
