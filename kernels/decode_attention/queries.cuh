// A block's rows of queries in shared memory, and the keys that each may see.
#pragma once

#include "tiles.cuh"

// A row sees old keys from `first` on. Bit i of `drafts` is for the request's i-th new token.
struct Visible {
    int first;
    u32 drafts;

    DEVICE bool has(int key, int old_keys) const {
        int draft = key - old_keys;
        return (key >= first) & ((draft < 0) | __funnelshift_rc(drafts, 0, draft) & 1);
    }
};

struct alignas(16) Queries {
    static constexpr int PITCH = HEAD_DIM + 8; // spreads rows over the banks
    static constexpr int NARROW_ROWS = HAS_NARROW ? tuned::rows : 1;
    static constexpr int GROUPS = Layout<tuned::format>::GROUPS;

    u16 wide[tuned::rows][PITCH];
    // Narrow keys widen to FP16 whatever the type is. For them the queries are rotated, scaled by a
    // power of two into FP16's range, and put in the order of the strips.
    u16 narrow[NARROW_ROWS][PITCH];
    float unscale[NARROW_ROWS];
    float group_sums[NARROW_ROWS][GROUPS]; // what the offsets of INT4 keys are multiplied by
    Visible visible[tuned::rows];

    // Commits one group of copies.
    DEVICE void copy(const Problem &problem, const Column &column, int request) {
        constexpr int CHUNKS = HEAD_DIM / 8;
#pragma unroll 1
        for (int i = threadIdx.x; i < tuned::rows * CHUNKS; i += THREADS) {
            int row = i / CHUNKS, channel = i % CHUNKS * 8;
            i64 place = column.place(problem, request, min(row, column.rows - 1));
            copy_async(&wide[row][channel], problem.q + place * HEAD_DIM + channel,
                       row < column.rows);
        }
        copy_commit();
    }

    // A query in a tree stands as far past the old keys as it has ancestors.
    DEVICE void find_visible(const Problem &problem, const Column &column, const Request &request) {
        if (threadIdx.x >= tuned::rows)
            return;
        int query = column.query(min(int(threadIdx.x), column.rows - 1));
        u32 drafts = (2U << query) - 1;
        if constexpr (TREE)
            drafts = read_input(problem.tree_mask + request.number * problem.queries + query) &
                     ((1U << problem.queries) - 1);
        int seen = request.length - problem.queries + __popc(drafts);
        visible[threadIdx.x] = {problem.window ? seen - problem.window : 0, drafts};
    }

    DEVICE void make_narrow() {
#pragma unroll 2
        for (int number = warp(); number < tuned::rows; number += tuned::warps) {
            Row row(reinterpret_cast<const LaneHalves *>(wide[number])[lane()]);
            row.rotate();
            u32 binade = __float_as_uint(fmaxf(row.largest_magnitude(), 0x1p-60f)) & 0x7f800000U;
            float down = __uint_as_float(binade) * 0x1p-10f, up = 1 / down, sum = 0;
#pragma unroll
            for (int i = 0; i < LANE_CHANNELS; i++) {
                int place = Slice<tuned::format>::place_of(lane() * LANE_CHANNELS + i);
                narrow[number][place] = f16::pack(row.values[i] * up, 0);
                sum += row.values[i] * up;
            }
            if (lane() == 0)
                unscale[number] = down;
            if constexpr (tuned::format == Format::int4) {
                sum = lanes_sum<32 / GROUPS>(sum);
                if (lane() % (32 / GROUPS) == 0)
                    group_sums[number][lane() / (32 / GROUPS)] = sum;
            }
        }
    }

    // The second operands of a tile of 8 rows.
    template <bool NARROW> DEVICE void read(int tile, u32 (&operands)[2 * STEPS]) const {
        const u16 *row = (NARROW ? narrow : wide)[8 * tile + lane() % 8];
#pragma unroll
        for (int i = 0; i < 2 * STEPS; i += 4)
            load_matrices(operands + i, row + 8 * (i + lane() / 8));
    }
};
