// The Hopper path's loading warp. It runs ahead into the next tile while the last is stored.
#pragma once

#include "hopper_shared.cuh"

struct Operands {
    const TensorMap &a, &b;
};

struct Loader {
    Shared &shared;
    const Problem &problem;
    Operands given, quantised;
    u64 a_policy, b_policy;
    RingPosition<STAGES> ring;

    // Blocks in one row of a cluster share a tile of a, and each loads a part of it for all. Those
    // in one column share b likewise.
    DEVICE void load_slab(Slab &slab, const Operands &from, const Tile &tile, int channel) {
        constexpr int A_PART = TILE_M / CLUSTER_N;
        constexpr int B_PARTS = CLUSTER_M > MATRICES ? CLUSTER_M : MATRICES;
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

    // Rows and columns past the end take the last one's scale; they are never stored.
    DEVICE void load_scales(const Tile &tile, int block) {
        Scales &scales = shared.scales[ring.slot];
        const float *of_rows = problem.a_scales + u64(block) * problem.m;
#pragma unroll
        for (int row = 0; row < TILE_M; row += 32)
            copy_word_async(&scales.rows[row + lane()],
                            of_rows + min(tile.row + row + int(lane()), problem.m - 1));
        int row = lane() * SCALED_COLUMNS;
        if (row < TILE_N) {
            int line = matrix_of(tile, row) * ceil_div(problem.n, SCALE_BLOCK) +
                       min(column_of(tile, row), problem.n - 1) / SCALE_BLOCK;
            copy_word_async(&scales.columns[lane()],
                            problem.b_scales + line * problem.channel_blocks() + block);
        }
    }

    template <int BYTES> DEVICE void load_stage(const Tile &tile, int channel) {
        const Operands &from = ROUTED && BYTES == 1 ? quantised : given;
        shared.free[ring.slot].wait(ring.parity ^ 1);
        __syncwarp();
        if (elected()) {
            shared.loaded[ring.slot].arrive_expecting(SLABS * sizeof(Slab));
#pragma unroll
            for (int slab = 0; slab < SLABS; slab++)
                load_slab(shared.stages[ring.slot][slab], from, tile,
                          channel + slab * SLAB_ROW_BYTES / BYTES);
        }
        if (SCALED_BY_BLOCK && BYTES == 1)
            load_scales(tile, channel / SCALE_BLOCK);
        if (SCALED_BY_BLOCK)
            shared.loaded[ring.slot].arrive_after_copies();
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
        // A block must outlast its own copies, and the other blocks' arrivals at its barriers.
        for (int stage = 0; (CLUSTER > 1 || SCALED_BY_BLOCK) && stage < STAGES; stage++) {
            shared.free[ring.slot].wait(ring.parity ^ 1);
            ring.advance();
        }
    }
};
