// What a block has to do: which tile of keys it holds, and which tiles of queries it visits.
#pragma once

#include "layout.cuh"
#include "mask.cuh"

// The main kernel's arguments, apart from the 16-bit inputs.
struct Problem {
    Heads grad_k, grad_v;
    Scratch scratch;
    Mask mask;
    int batch, heads, kv_heads;
    int splits;   // of the heads that share keys
    int together; // how many groups of heads are in progress at once
    float softmax_scale;
};

// A block must not wait for one that has yet to start, and CUDA promises no order of starting.
DEVICE u32 take_unit(const Problem &problem) {
    return IN_ORDER ? atomicAdd(problem.scratch.started, 1) : blockIdx.x;
}

// One tile of queries of one head.
struct Visit {
    int tile, head; // within a head, and within a row of the batch
};

struct Work {
    int batch, kv_head, split, first_key;
    int first_head, end_head;
    int first_tile, end_tile;
    int clear_first, clear_end; // the queries that see every key
    int first_number;           // of the row of the batch's first tile, among all tiles
    int query_tiles;

    // Units take the first keys first, which under a causal mask have the most work. A group is the
    // heads that one block visits. A few groups go together, so that their queries stay in the L2.
    static DEVICE Work of(const Problem &problem, u32 unit) {
        const Mask &mask = problem.mask;
        u32 key_tiles = ceil_div(mask.kv_length, TILE_N);
        u32 groups = problem.batch * problem.kv_heads * problem.splits;
        u32 first_group = unit / key_tiles / problem.together * problem.together;
        u32 together = min(problem.together, groups - first_group);
        u32 place = unit - first_group * key_tiles, group = first_group + place % together;
        u32 row_groups = groups / problem.batch, own_heads = problem.heads / row_groups;

        Work work;
        work.batch = group / row_groups;
        work.kv_head = group % row_groups / problem.splits;
        work.split = group % problem.splits;
        work.first_key = place / together * TILE_N;
        work.first_head = group % row_groups * own_heads;
        work.end_head = work.first_head + own_heads;
        work.query_tiles = ceil_div(mask.length, TILE_M);
        work.first_number = work.batch * problem.heads * work.query_tiles;

        Audience top = mask.audience(work.batch, work.first_key);
        Audience bottom = mask.audience(work.batch, work.first_key + TILE_N - 1);
        work.first_tile = max(top.first, 0) / TILE_M;
        work.end_tile = min(ceil_div(bottom.end, TILE_M), work.query_tiles);
        work.clear_first = bottom.first;
        work.clear_end = work.first_key + TILE_N <= mask.kv_length ? top.end : 0;
        return work;
    }

    // A copy that can stay in uniform registers. A whole warp makes it together.
    DEVICE Work as_uniform() const {
        Work copy;
#pragma unroll
        for (int i = 0; i < sizeof(Work) / sizeof(int); i++)
            reinterpret_cast<int *>(&copy)[i] =
                warp_uniform(reinterpret_cast<const int *>(this)[i]);
        return copy;
    }

    // Visits go from the last tile back, so that all of a head's blocks start at about one place
    // and share what they load. A block then reaches a tile no later than the block with the next
    // keys.
    DEVICE Visit first_visit() const {
        return {end_tile - 1, first_head};
    }

    DEVICE bool includes(Visit visit) const {
        return visit.tile >= first_tile;
    }

    DEVICE void advance(Visit &visit) const {
        if (++visit.head == end_head)
            visit = {visit.tile - 1, first_head};
    }

    DEVICE u64 number(Visit visit) const {
        return u32(first_number + visit.head * query_tiles + visit.tile);
    }

    DEVICE bool is_partial(Visit visit) const {
        return HAS_MASK_MOD || visit.tile * TILE_M < clear_first ||
               (visit.tile + 1) * TILE_M > clear_end;
    }

    // How many blocks add to the tile before this one. They hold all keys from the first that the
    // tile's first query sees.
    DEVICE u32 turn(const Mask &mask, Visit visit) const {
        return max(0, first_key / TILE_N - mask.view(batch, visit.tile * TILE_M).first / TILE_N);
    }
};

// One thread calls each of these, around the additions to a part.
DEVICE void wait_for_turn_to_add(const u32 *turns, u32 turn) {
    for (u32 done = 0; done < turn;)
        asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(done) : "l"(turns) : "memory");
}

DEVICE void end_turn_to_add(u32 *turns) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(turns) : "memory");
}
