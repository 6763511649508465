// How a team of threads shares a row of any length and alignment, and reduces over it.
#pragma once

#include "tma.cuh"
#include "vectors.cuh"

// One thread's share of a step: up to COUNT vectors, which lie STRIDE columns apart.
template <int COUNT, int STRIDE> struct Runs {
    u32 first;
    int left; // columns from `first` to the end

    DEVICE bool has(int run) const {
        return run * STRIDE < left;
    }

    DEVICE u64 column(int run) const {
        return u64(first) + run * STRIDE;
    }

    // Calls visit(run, column) for those within the row.
    template <class Visit> DEVICE void each(Visit visit) const {
#pragma unroll
        for (int run = 0; run < COUNT; run++)
            if (has(run))
                visit(run, column(run));
    }

    template <Hint HINT, class Vector>
    DEVICE void read(Vector *vectors, const u16 *row, Vector padding = {}) const {
#pragma unroll
        for (int run = 0; run < COUNT; run++)
            vectors[run] = has(run) ? load<Vector, HINT>(row + column(run)) : padding;
    }
};

// A row's body is whole, aligned vectors of WIDTH elements, and a team of TEAM threads takes it in
// steps of COUNT vectors each. The elements before and after it are the edges, one to a thread.
template <int WIDTH, int COUNT, int TEAM> struct RowShare {
    static constexpr u32 STEP_COLUMNS = WIDTH * COUNT * TEAM;
    static constexpr u32 ALIGNMENT = 16; // a sector of 16-bit elements, which no two warps share
    static_assert(TEAM >= ALIGNMENT + WIDTH && ALIGNMENT % WIDTH == 0);

    u32 member, columns, head, body;

    // `start` counts the elements before the row, from an aligned address.
    DEVICE RowShare(u32 member, u64 start, u32 columns)
        : member(member), columns(columns), head(min(columns, u32(-start % ALIGNMENT))),
          body((columns - head) / WIDTH * WIDTH) {
    }

    // Even an empty row has a step 0.
    DEVICE int last_step() const {
        return (max(body, 1U) - 1) / STEP_COLUMNS;
    }

    DEVICE Runs<COUNT, WIDTH * TEAM> step(int number) const {
        u32 place = number * STEP_COLUMNS + member * WIDTH;
        return {head + place, int(body - place)};
    }

    DEVICE Runs<1, 0> edge() const {
        u32 column = member < head ? member : member + body;
        return {column, int(columns - column)};
    }
};

template <int LANES, class Merge> DEVICE float2 merge_lanes(float2 value, Merge merge) {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2)
        value = merge(value, {__shfl_xor_sync(ALL_LANES, value.x, distance),
                              __shfl_xor_sync(ALL_LANES, value.y, distance)});
    return value;
}

// Merges over a block's x, for each of its TEAMS values of y, and over a cluster of BLOCKS blocks.
// Every thread must call it, once. What a team read before it, the team may overwrite after it.
template <int BLOCK_X, int TEAMS, int BLOCKS = 1, class Merge>
DEVICE float2 merge_team(float2 value, Merge merge) {
    constexpr int WARPS = BLOCK_X / 32;
    value = merge_lanes<32>(value, merge);
    __syncwarp();
    if constexpr (WARPS > 1) {
        __shared__ float2 of_warps[TEAMS][WARPS];
        if (lane() == 0)
            of_warps[threadIdx.y][threadIdx.x / 32] = value;
        __syncthreads();
        value = merge_lanes<WARPS>(of_warps[threadIdx.y][lane() % WARPS], merge);
    }
    if constexpr (BLOCKS > 1) {
        __shared__ float2 of_block[TEAMS];
        if (threadIdx.x == 0)
            of_block[threadIdx.y] = value;
        cluster_sync<BLOCKS>();
        asm volatile("{ .reg .b32 there; mapa.shared::cluster.u32 there, %2, %3;\n"
                     "  ld.shared::cluster.v2.f32 {%0, %1}, [there]; }"
                     : "=f"(value.x), "=f"(value.y)
                     : "r"(shared_address(of_block + threadIdx.y)), "r"(lane() % BLOCKS)
                     : "memory");
        value = merge_lanes<BLOCKS>(value, merge);
        // No block may exit while another reads it.
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    }
    return value;
}
