// The Hopper path's loading warp. It runs ahead into the next tile while the last is stored.
#pragma once

#include "hopper_shared.cuh"

constexpr int A_PART = TILE_M / CLUSTER_N;

struct Operands {
    const TensorMap &a, &b;
};

// The boxes that make up a tile of b.
constexpr int B_PARTS = CLUSTER_M > MATRICES ? CLUSTER_M : MATRICES;

// Each lane takes a box. More would only delay the kernel ahead.
DEVICE void prefetch_first_weights(const Problem &problem, const TensorMap &b) {
    constexpr int BYTES = 64 << 10;
    Tile tile;
    int row = lane() % B_PARTS * (TILE_N / B_PARTS), slab = lane() / B_PARTS;
    if (Schedule{problem}.next(tile) &&
        slab < min(tile.steps * SLABS, BYTES / (TILE_N * SLAB_ROW_BYTES)))
        tma_prefetch(b, tile.first_step * STEP_CHANNELS + slab * SLAB_ROW_BYTES / INPUT_BYTES,
                     matrix_of(tile, row) * problem.n + column_of(tile, row));
}

struct Loader {
    Shared &shared;
    const Problem &problem;
    Operands given, quantised;
    u64 a_policy, b_policy;
    RingPosition<STAGES> ring;

    // Blocks in one row of a cluster share a tile of a, and each loads a part of it for all. Those
    // in one column share b likewise.
    DEVICE void load_slab(Slab &slab, const Operands &from, const Tile &tile, int channel) {
        Barrier &loaded = shared.loaded[ring.slot];
        int row = cluster_column() * A_PART;
        tma_load<(CLUSTER_N > 1)>(slab.a + row * SLAB_ROW_BYTES, from.a, channel, tile.row + row,
                                  loaded, a_policy, (1 | 1 << CLUSTER_M) << cluster_row());
#pragma unroll
        for (int part = 0; part < B_PARTS; part += CLUSTER_M) {
            row = (part + cluster_row()) * (TILE_N / B_PARTS);
            tma_load<(CLUSTER_M > 1)>(slab.b + row * SLAB_ROW_BYTES, from.b, channel,
                                      matrix_of(tile, row) * problem.n + column_of(tile, row),
                                      loaded, b_policy, 3 << cluster_column() * CLUSTER_M);
        }
    }
    static_assert(CLUSTER_M <= 2 && CLUSTER_N <= 2, "the masks above name two blocks");

    // Each of the first lanes fetches one. Columns past the end take the last one's.
    DEVICE float column_scale(const Tile &tile, int block) const {
        int row = min(int(lane()) * SCALED_COLUMNS, TILE_N - 1);
        int line = matrix_of(tile, row) * ceil_div(problem.n, SCALE_BLOCK) +
                   min(column_of(tile, row), problem.n - 1) / SCALE_BLOCK;
        return __ldg(problem.b_scales + line * problem.channel_blocks() + block);
    }

    template <int BYTES> DEVICE void load_stage(const Tile &tile, int channel) {
        constexpr bool SCALED = SCALED_BY_BLOCK && BYTES == 1;
        int block = channel / SCALE_BLOCK, pitch = scale_pitch(problem.m), first = tile.row & ~3;
        int scale_bytes = SCALED ? 4 * min(TILE_M + 4, pitch - first) : 0;
        int rows = CLUSTER_N * min(A_PART, problem.m) + TILE_N; // a's box is no taller than a
        float scale = SCALED ? column_scale(tile, block) : 0;
        Scales &scales = shared.scales[SCALED ? ring.slot : 0];
        Barrier &loaded = shared.loaded[ring.slot];

        shared.free[ring.slot].wait(ring.parity ^ 1);
        if (SCALED && lane() < TILE_N / SCALED_COLUMNS)
            scales.columns[lane()] = scale;
        __syncwarp();
        if (elected()) {
            loaded.arrive_expecting(rows * TILE_K_BYTES + scale_bytes);
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                load_slab(shared.stages[ring.slot][slab], ROUTED && SCALED ? quantised : given,
                          tile, channel + slab * SLAB_ROW_BYTES / BYTES);
            if (SCALED)
                bulk_load(scales.rows, problem.a_scales + u64(block) * pitch + first, scale_bytes,
                          loaded);
        }
        ring.advance();
    }

    // The blocks of channels that go through FP8, and then those that are kept, in two stages each.
    DEVICE void load_routed(const Tile &tile) {
        int kept = problem.kept_blocks;
#pragma unroll 1
        for (int rank = kept; rank < tile.steps; rank++)
            load_stage<1>(tile, (kept ? __ldg(problem.ranking + rank) : rank) * SCALE_BLOCK);
#pragma unroll 1
        for (int half = 0; half < 2 * kept; half++)
            load_stage<2>(tile, __ldg(problem.ranking + half / 2) * SCALE_BLOCK +
                                    half % 2 * SCALE_BLOCK / 2);
    }

    DEVICE void load_in_order(const Tile &tile) {
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++)
            load_stage<INPUT_BYTES>(tile, (tile.first_step + step) * STEP_CHANNELS);
    }

    DEVICE void run() {
        Schedule schedule = {problem};
        for (Tile tile; schedule.next(tile);)
            ROUTED ? load_routed(tile) : load_in_order(tile);
        // A block must outlast the other blocks' arrivals at its barriers.
        for (int stage = 0; CLUSTER > 1 && stage < STAGES; stage++) {
            shared.free[ring.slot].wait(ring.parity ^ 1);
            ring.advance();
        }
    }
};
