// Applies RoPE to new queries and keys, and appends the keys and values to a paged cache: to its
// wide pool, quantised to its narrow pool, or to both. A warp takes UNROLL of a token's rows, which
// are its query heads, then its keys, then its values.
#include "dependent_launch.cuh"
#include "paged_cache.cuh"

namespace tuned {
constexpr int warps = WARPS;   // in a block
constexpr int unroll = UNROLL; // rows that a warp loads before it stores any
} // namespace tuned

constexpr Format FORMAT = Format::CACHE_FORMAT;
constexpr bool HAS_NARROW = FORMAT != Format::wide, HAS_WIDE = !HAS_NARROW || ROUTED;

// The kernel's argument, in the order of the spec.
struct Problem {
    u16 *turned_q, *k, *v;
    u8 *narrow_k, *narrow_v;
    u32 *token_scales;
    const u16 *q, *new_k, *new_v;
    const i64 *positions, *slots, *narrow_slots;
    const float *cos_sin, *head_scales;
    i64 q_stride, new_k_stride, new_v_stride; // between tokens
    Strides strides;
    int heads, kv_heads, rotary_dim;
};

// The angles of a lane's channels.
struct Turn {
    bool turns;
    int partner_lane;
    float cosines[LANE_CHANNELS], sines[LANE_CHANNELS];

    DEVICE Turn(const Problem &problem, i64 token) {
        int first = lane() * LANE_CHANNELS, pairs = problem.rotary_dim / 2;
        turns = first < problem.rotary_dim;
        partner_lane = (first < pairs ? first + pairs : first - pairs) / LANE_CHANNELS;
        if (!turns)
            return;
        const float *angles = problem.cos_sin + problem.positions[token] * problem.rotary_dim;
#pragma unroll
        for (int i = 0; i < LANE_CHANNELS; i++) {
            bool is_second = INTERLEAVED ? i % 2 : first >= pairs;
            int pair = INTERLEAVED ? (first + i) / 2 : first + i - (is_second ? pairs : 0);
            cosines[i] = angles[pair];
            sines[i] = is_second ? angles[pairs + pair] : -angles[pairs + pair];
        }
    }

    DEVICE LaneHalves applied_to(LaneHalves own) const {
        LaneHalves other = own;
        if constexpr (!INTERLEAVED)
#pragma unroll
            for (u32 &pair : other.pairs)
                pair = __shfl_sync(ALL_LANES, pair, partner_lane);
        return !turns ? own : LaneHalves::of([&](int i) {
            return fmaf(own[i], cosines[i], __fmul_rn(other[i ^ INTERLEAVED], sines[i]));
        });
    }
};

// A negative slot is not written.
DEVICE void append(const Problem &problem, i64 slot, i64 narrow_slot, int head, bool is_value,
                   LaneHalves halves) {
    if (HAS_WIDE && slot >= 0) {
        i64 at = problem.strides.row(slot / PAGE, head, slot % PAGE);
        reinterpret_cast<LaneHalves *>((is_value ? problem.v : problem.k) + at)[lane()] = halves;
    }
    if constexpr (HAS_NARROW) {
        using L = Layout<FORMAT>;
        if (narrow_slot < 0)
            return;
        int page = narrow_slot / PAGE, token = narrow_slot % PAGE;
        Row row(halves);
        if (!is_value)
            row.rotate();
        u8 *pool = is_value ? problem.narrow_v : problem.narrow_k;
        i64 words = scale_row(page, head, token, problem.kv_heads) * L::SCALE_WORDS;
        quantise<FORMAT>(row, pool + problem.strides.row(page, head, token) * L::BITS / 8,
                         problem.token_scales + words + is_value * L::GROUPS,
                         L::TOKEN_SCALES ? 0 : problem.head_scales[2 * head + is_value]);
    }
}

// The grid is tokens by groups of rows.
extern "C" __global__
__launch_bounds__(32 * tuned::warps) void cache_append(const __grid_constant__ Problem problem) {
    if constexpr (DEPENDENT) {
        let_next_kernel_start();
        wait_for_earlier_kernels();
    }
    i64 token = blockIdx.x;
    int first = (blockIdx.y * tuned::warps + threadIdx.x / 32) * tuned::unroll;
    int keys = problem.heads, values = keys + problem.kv_heads, end = values + problem.kv_heads;
    auto head = [&](int row) { return row - (row < keys ? 0 : row < values ? keys : values); };

    LaneHalves rows[tuned::unroll];
#pragma unroll
    for (int i = 0; i < tuned::unroll; i++) {
        int row = min(first + i, end - 1);
        const u16 *from = row < keys     ? problem.q + token * problem.q_stride
                          : row < values ? problem.new_k + token * problem.new_k_stride
                                         : problem.new_v + token * problem.new_v_stride;
        rows[i] = load<LaneHalves>(from + head(row) * HEAD_DIM + lane() * LANE_CHANNELS);
    }
    i64 slot = HAS_WIDE ? problem.slots[token] : -1;
    i64 narrow_slot = HAS_NARROW ? problem.narrow_slots[token] : -1;
    Turn turn(problem, token);

#pragma unroll
    for (int i = 0; i < tuned::unroll; i++) {
        int row = first + i;
        LaneHalves halves = row < values ? turn.applied_to(rows[i]) : rows[i];
        if (row < keys)
            store(problem.turned_q + (token * problem.heads + row) * HEAD_DIM +
                      lane() * LANE_CHANNELS,
                  halves);
        else if (row < end)
            append(problem, slot, narrow_slot, head(row), row >= values, halves);
    }
}
