// A warp's online softmax over tiles of one format.
//
// Both products are transposed, so that tokens and channels fill the 16 rows of the instruction and
// queries need only fill its 8 columns: scores are K Qᵀ, and the output is Vᵀ Pᵀ. In either result,
// register i of a lane is for token or channel lane / 4 + 8 (i / 2), and row 2 (lane % 4) + i % 2.
#pragma once

#include "queries.cuh"

// The largest weight starts at 2^6, well clear of FP16's subnormals. Sums are rescaled only when
// one would pass 2^14.
constexpr float FIRST_WEIGHT = 6, LARGEST_WEIGHT = 14;

// Over the eight lanes that have the same rows.
template <class Function> DEVICE float over_tokens(float value, Function combine) {
#pragma unroll
    for (int distance = 4; distance < 32; distance *= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

DEVICE float sum_over_tokens(float value) {
    return over_tokens(value, [](float a, float b) { return a + b; });
}

DEVICE u32 transposed(u32 matrix) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
    return matrix;
}

// tanh.approx errs by 5e-4, which a cap of 50 would make 2% of a weight.
DEVICE float accurate_tanh(float x) {
    return 1 - 2 * reciprocal(1 + fast_exp2(2 * LOG2_E * x));
}

template <bool NARROW> struct Operand { using Type = HALF; };
template <> struct Operand<true> { using Type = f16; };

template <Format F> struct Softmax {
    using L = Layout<F>;
    using Half = typename Operand<L::NARROW>::Type;
    static constexpr int SLICES = Ring<F>::SLICES, GROUPS = L::GROUPS, GROUP_STEPS = STEPS / GROUPS;
    static constexpr bool HAS_OFFSETS = F == Format::int4;
    using Scores = float[SLICES][ROW_TILES][4];

    const Problem &problem;
    const Queries &queries;
    u32 held[tuned::hold ? ROW_TILES : 1][2 * STEPS];
    float factors[ROW_TILES][2], group_sums[ROW_TILES][2][GROUPS], head_scales[2];

    u32 output[ROW_TILES][STEPS][4] = {};
    float levels[ROW_TILES][2], totals[ROW_TILES][2] = {}, offsets[ROW_TILES][2][GROUPS] = {};

    template <class Function> static DEVICE void for_rows(Function visit) {
#pragma unroll
        for (int tile = 0; tile < ROW_TILES; tile++)
#pragma unroll
            for (int side = 0; side < 2; side++)
                visit(tile, side, 8 * tile + 2 * (lane() % 4) + side);
    }

    DEVICE Softmax(const Problem &problem, const Queries &queries, int kv_head)
        : problem(problem), queries(queries) {
        if constexpr (tuned::hold)
#pragma unroll
            for (int tile = 0; tile < ROW_TILES; tile++)
                queries.read<L::NARROW>(tile, held[tile]);
        float factor = problem.scale * (SOFT_CAP ? 1 / problem.soft_cap : LOG2_E);
        for_rows([&](int tile, int side, int row) {
            levels[tile][side] = NO_LEVEL;
            factors[tile][side] = L::NARROW ? factor * queries.unscale[row] : factor;
            if constexpr (HAS_OFFSETS)
#pragma unroll
                for (int group = 0; group < GROUPS; group++)
                    group_sums[tile][side][group] = queries.group_sums[row][group];
        });
        if constexpr (L::NARROW && !L::TOKEN_SCALES) {
            head_scales[0] = read_input(problem.head_scales + 2 * kv_head);
            head_scales[1] = read_input(problem.head_scales + 2 * kv_head + 1);
        }
    }

    // An element is x * code + y. `half` picks one of the lane's two tokens.
    DEVICE float2 scale_of(Slice<F> &slice, bool of_values, int half, int group) const {
        if constexpr (!L::TOKEN_SCALES)
            return {L::NARROW ? head_scales[of_values] : 1, 0};
        u32 word = slice.scales(lane() / 4 + 8 * half)[of_values * GROUPS + group];
        return HAS_OFFSETS ? HALF::unpack(word) : float2{__uint_as_float(word), 0};
    }

    // In powers of two.
    DEVICE void score(Slice<F> &slice, float (&scores)[ROW_TILES][4]) const {
        u32 keys[STEPS][4];
        slice.template read<false>(keys);
#pragma unroll
        for (int tile = 0; tile < ROW_TILES; tile++) {
            u32 fresh[2 * STEPS], dots[GROUPS][4] = {};
            if constexpr (!tuned::hold)
                queries.read<L::NARROW>(tile, fresh);
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                mma_half<Half>(dots[step / GROUP_STEPS], keys[step],
                               (tuned::hold ? held[tile] : fresh) + 2 * step);
#pragma unroll
            for (int i = 0; i < 4; i++) {
                float dot = -0.0f; // adding to it costs nothing
#pragma unroll
                for (int group = 0; group < GROUPS; group++) {
                    float2 scale = scale_of(slice, false, i / 2, group);
                    dot += scale.x * __uint_as_float(dots[group][i]);
                    if constexpr (HAS_OFFSETS)
                        dot += scale.y * group_sums[tile][i % 2][group];
                }
                dot *= factors[tile][i % 2];
                scores[tile][i] = SOFT_CAP ? problem.soft_cap * LOG2_E * accurate_tanh(dot) : dot;
            }
        }
    }

    // Only slices at the window's start or among the new tokens need it.
    DEVICE void mask(int position, int length, float (&scores)[ROW_TILES][4]) const {
        int old_keys = length - problem.queries;
        if (position + SLICE <= old_keys &&
            (!problem.window || position >= length - problem.window))
            return;
        for_rows([&](int tile, int side, int row) {
            Visible visible = queries.visible[row];
#pragma unroll
            for (int half = 0; half < 2; half++)
                if (!visible.has(position + lane() / 4 + 8 * half, old_keys))
                    scores[tile][2 * half + side] = negative_infinity();
        });
    }

    // A narrow value's scale goes into its weight, so it counts towards the level. The weights then
    // fit FP16 however large or small the values are.
    DEVICE void raise_levels(Slice<F> *slices, const Scores &scores) {
        float highest[ROW_TILES][2];
        bool overflows = false;
        for_rows([&](int tile, int side, int) {
            float found = negative_infinity();
#pragma unroll
            for (int i = 0; i < 2 * SLICES; i++) {
                float level = scores[i / 2][tile][i % 2 * 2 + side], scale = 1e-20f;
#pragma unroll
                for (int group = 0; group < GROUPS; group++)
                    scale = fmaxf(scale, fabsf(scale_of(slices[i / 2], true, i % 2, group).x));
                found = fmaxf(found, L::NARROW ? level + __log2f(scale) : level);
            }
            highest[tile][side] = found;
            overflows |= found - levels[tile][side] > LARGEST_WEIGHT;
        });
        if (!__any_sync(ALL_LANES, overflows))
            return;
        for_rows([&](int tile, int side, int) {
            float found =
                over_tokens(highest[tile][side], [](float a, float b) { return fmaxf(a, b); });
            float level = fmaxf(levels[tile][side], found - FIRST_WEIGHT);
            float shrink = fast_exp2(levels[tile][side] - level);
            levels[tile][side] = level;
            totals[tile][side] *= shrink;
#pragma unroll
            for (float &offset : offsets[tile][side])
                offset *= shrink;
#pragma unroll
            for (int strip = 0; strip < 2 * STEPS; strip++) {
                u32 &sum = output[tile][strip / 2][strip % 2 * 2 + side];
                sum = __float_as_uint(__uint_as_float(sum) * shrink);
            }
        });
    }

    DEVICE void add_values(Slice<F> &slice, const float (&scores)[ROW_TILES][4]) {
        u32 operands[ROW_TILES][GROUPS][2];
#pragma unroll
        for (int tile = 0; tile < ROW_TILES; tile++)
#pragma unroll
            for (int half = 0; half < 2; half++) {
                float weights[2];
#pragma unroll
                for (int side = 0; side < 2; side++) {
                    weights[side] = fast_exp2(scores[tile][2 * half + side] - levels[tile][side]);
                    totals[tile][side] += weights[side];
                }
#pragma unroll
                for (int group = 0; group < GROUPS; group++) {
                    float2 scale = scale_of(slice, true, half, group);
                    operands[tile][group][half] =
                        transposed(Half::pack(weights[0] * scale.x, weights[1] * scale.x));
                    if constexpr (HAS_OFFSETS) {
                        offsets[tile][0][group] += weights[0] * scale.y;
                        offsets[tile][1][group] += weights[1] * scale.y;
                    }
                }
            }
        u32 values[STEPS][4];
        slice.template read<true>(values);
#pragma unroll
        for (int step = 0; step < STEPS; step++)
#pragma unroll
            for (int tile = 0; tile < ROW_TILES; tile++)
                mma_half<Half>(output[tile][step], values[step],
                               operands[tile][step / GROUP_STEPS]);
    }

    DEVICE void add_tile(Slice<F> *slices, const int *positions, int length) {
        Scores scores;
#pragma unroll
        for (int i = 0; i < SLICES; i++)
            score(slices[i], scores[i]);
#pragma unroll
        for (int i = 0; i < SLICES; i++)
            mask(positions[i], length, scores[i]);
        raise_levels(slices, scores);
#pragma unroll
        for (int i = 0; i < SLICES; i++)
            add_values(slices[i], scores[i]);
    }

    // Leaves the warp's sums in shared memory, with the channels in their own order.
    DEVICE void save(RowSum *sums) const {
        for_rows([&](int tile, int side, int row) {
            float total = sum_over_tokens(totals[tile][side]), added[GROUPS];
#pragma unroll
            for (int group = 0; group < GROUPS; group++)
                added[group] = HAS_OFFSETS ? sum_over_tokens(offsets[tile][side][group]) : -0.0f;
#pragma unroll
            for (int strip = 0; strip < 2 * STEPS; strip++)
                sums[row].output[Slice<F>::channel(strip, lane() / 4)] =
                    __uint_as_float(output[tile][strip / 2][strip % 2 * 2 + side]) +
                    added[strip / 2 / GROUP_STEPS];
            if (lane() < 4) {
                sums[row].level = levels[tile][side];
                sums[row].total = total;
            }
        });
    }

    // Goes on from the sums that another format saved.
    DEVICE void resume(const RowSum *sums) {
        __syncwarp();
        for_rows([&](int tile, int side, int row) {
            levels[tile][side] = sums[row].level;
            totals[tile][side] = lane() < 4 ? sums[row].total : 0;
#pragma unroll
            for (int strip = 0; strip < 2 * STEPS; strip++)
                output[tile][strip / 2][strip % 2 * 2 + side] =
                    __float_as_uint(sums[row].output[Slice<F>::channel(strip, lane() / 4)]);
        });
        __syncwarp();
    }
};
