// One warp's 16 keys, from a tile's scores to the keys' own gradients: everything but the matrix
// products, which are all that the two paths do differently with them.
//
// Scores are transposed, with a key in each row. The weights and the scores' gradients are then
// left operands as they lie in the registers.
#pragma once

#include "work.cuh"

constexpr int SCORES = TILE_M / 2, CHANNELS = HEAD_DIM / 2; // registers a thread
constexpr int QUERY_STEPS = TILE_M / 16, CHANNEL_STEPS = HEAD_DIM / 16, KEY_STEPS = TILE_N / 16;

using Scores = u32[SCORES];
using PackedScores = u32[SCORES / 2];

// What both paths keep in shared memory.
struct Tiles {
    u8 keys[KEY_TILE_BYTES], values[KEY_TILE_BYTES]; // each becomes its own gradient
    u8 queries[STAGES][QUERY_TILE_BYTES], grad_o[STAGES][QUERY_TILE_BYTES];
};

constexpr int GRAD_SCORES_BYTES = 2 * TILE_M * TILE_N;

DEVICE void pack(PackedScores &packed, const Scores &scores) {
#pragma unroll
    for (int word = 0; word < SCORES / 2; word++)
        packed[word] =
            Half::pack(__uint_as_float(scores[2 * word]), __uint_as_float(scores[2 * word + 1]));
}

// The number of accumulator i's query, from `Statistics`.
DEVICE float statistic(const float (&numbers)[TILE_M], int i) {
    float4 four = reinterpret_cast<const float4 *>(numbers)[i / 8 * 4 + lane() % 4];
    return i / 4 % 2 ? (i % 2 ? four.w : four.z) : (i % 2 ? four.y : four.x);
}

struct Keys {
    const Problem &problem;
    const Work &work;
    int slice; // the warpgroup's number
    u32 grad_k[CHANNELS] = {}, grad_v[CHANNELS] = {};

    // The warp's first key, within the block.
    DEVICE int warp_row() const {
        return slice * WARPGROUP_ROWS + threadIdx.x / 32 % 4 * 16;
    }

    // Turns scores into `weights`. It leaves the same in FP32, times any score_mod's slope.
    DEVICE void weigh(Scores &scores, PackedScores &weights, const Statistics &statistics,
                      Visit visit) const {
        int key = work.first_key + slice * WARPGROUP_ROWS + own_row();
        int query = visit.tile * TILE_M + lane() % 4 * 2;
        Audience audiences[2];
        auto find_audiences = [&] {
            // Otherwise they would be found before the loop, and keep registers throughout.
            asm volatile("" : "+r"(key));
            audiences[0] = problem.mask.audience(work.batch, key);
            audiences[1] = problem.mask.audience(work.batch, key + 8);
        };
        auto place = [&](int i) {
            return audiences[row_of(i)].place(work.batch, visit.head, problem.heads,
                                              query + column_of(i), key + 8 * row_of(i));
        };
        auto bits_seen = [&](int row) {
            return key + 8 * row < problem.mask.kv_length
                       ? u32(columns_before<TILE_M>(audiences[row].end - query) &
                             ~columns_before<TILE_M>(audiences[row].first - query))
                       : 0;
        };
        auto is_seen = [&](u32 bits, int i) {
            return (bits & 1U << (i / 4 * 2 + i % 2)) && MASK_MOD(place(i));
        };
        auto weight_of = [&](float score, float scale, int i) {
            return fast_exp2(fmaf(score, scale * LOG2_E, statistic(statistics.biases, i)));
        };

        if constexpr (HAS_SCORE_MOD) {
            find_audiences();
            u32 bits[2] = {bits_seen(0), bits_seen(1)};
#pragma unroll
            for (int word = 0; word < SCORES / 2; word++) {
                float pair[2];
#pragma unroll
                for (int i = 2 * word; i < 2 * word + 2; i++) {
                    float score = __uint_as_float(scores[i]) * problem.softmax_scale;
                    float weight = weight_of(SCORE_MOD(score, place(i)), 1, i);
                    float sloped = weight * SLOPE_OF(SCORE_MOD)(score, place(i));
                    bool seen = is_seen(bits[row_of(i)], i);
                    pair[i % 2] = seen ? weight : 0;
                    scores[i] = seen ? __float_as_uint(sloped) : 0;
                }
                weights[word] = Half::pack(pair[0], pair[1]);
            }
        } else if (work.is_partial(visit)) {
            find_audiences();
            u32 bits[2] = {bits_seen(0), bits_seen(1)};
#pragma unroll
            for (int i = 0; i < SCORES; i++) {
                float score =
                    is_seen(bits[row_of(i)], i) ? __uint_as_float(scores[i]) : negative_infinity();
                scores[i] = __float_as_uint(weight_of(score, problem.softmax_scale, i));
            }
            if (WEIGHTS_COME_FIRST)
                pack(weights, scores);
        } else {
            // Each branch has its own exponentials. That keeps ptxas from moving them below the
            // wait for the next product, which would end their overlap with it.
#pragma unroll
            for (int i = 0; i < SCORES; i++)
                scores[i] = __float_as_uint(
                    weight_of(__uint_as_float(scores[i]), problem.softmax_scale, i));
            if (WEIGHTS_COME_FIRST)
                pack(weights, scores);
        }
    }

    // Packing the weights in `weigh` costs registers, so it is left to `differentiate` if it can
    // be.
    static constexpr bool WEIGHTS_COME_FIRST = ROUND_FIRST || HAS_SCORE_MOD || EARLY_DV || !HOPPER;

    // From what `weigh` left and the weights' gradient, to the scores' gradient.
    static DEVICE void differentiate(PackedScores &grad_scores, PackedScores &weights,
                                     const Scores &scores, Scores &grad_weights,
                                     const Statistics &statistics) {
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            float2 rounded = Half::unpack(weights[i / 2]);
            float weight = !ROUND_FIRST ? __uint_as_float(scores[i])
                           : i % 2      ? rounded.y
                                        : rounded.x;
            grad_weights[i] =
                __float_as_uint(weight * fmaf(__uint_as_float(grad_weights[i]), WEIGHT_UNIT,
                                              statistic(statistics.offsets, i)));
        }
        if (!WEIGHTS_COME_FIRST)
            pack(weights, scores);
        pack(grad_scores, grad_weights);
    }

    // No warp may still be reading the keys.
    DEVICE void write_gradients(Tiles &tiles) const {
        if constexpr (IS_SPLIT) {
            write_share(grad_k, problem.softmax_scale, 2 * work.split);
            write_share(grad_v, WEIGHT_UNIT, 2 * work.split + 1);
        } else {
            write(grad_k, problem.softmax_scale, tiles.keys, problem.grad_k);
            write(grad_v, WEIGHT_UNIT, tiles.values, problem.grad_v);
        }
    }

    DEVICE void write_share(const u32 (&sums)[CHANNELS], float scale, int share) const {
        int keys = problem.mask.kv_length,
            key = work.first_key + slice * WARPGROUP_ROWS + own_row();
        u64 head = u64(share * problem.batch + work.batch) * problem.kv_heads + work.kv_head;
        float *own = problem.scratch.shares + (head * keys + key) * HEAD_DIM + lane() % 4 * 2;
#pragma unroll
        for (int i = 0; i < CHANNELS; i += 2)
            if (key + 8 * row_of(i) < keys)
                *reinterpret_cast<float2 *>(own + 8 * row_of(i) * HEAD_DIM + column_of(i)) = {
                    __uint_as_float(sums[i]) * scale, __uint_as_float(sums[i + 1]) * scale};
    }

    // Through the warp's own rows in shared memory, so that whole lines are written.
    DEVICE void write(const u32 (&sums)[CHANNELS], float scale, u8 *tile,
                      const Heads &gradient) const {
        u32 row = slice * WARPGROUP_ROWS + own_row();
#pragma unroll
        for (int i = 0; i < CHANNELS; i += 2)
            *reinterpret_cast<u32 *>(tile + 8 * row_of(i) * SLAB_ROW_BYTES + lane() % 4 * 4 +
                                     swizzled_offset<TILE_N>(row, 2 * column_of(i))) =
                Half::pack(__uint_as_float(sums[i]) * scale, __uint_as_float(sums[i + 1]) * scale);
        __syncwarp();
        row = warp_row() + lane() / PIECES_PER_ROW;
        u32 byte = lane() % PIECES_PER_ROW * 16;
        int key = work.first_key + row;
        Matrix output = gradient.head(work.batch, work.kv_head).from(key);
#pragma unroll
        for (int first = 0; first < 16; first += 32 / PIECES_PER_ROW) {
            uint4 piece =
                *reinterpret_cast<uint4 *>(tile + swizzled_offset<TILE_N>(row + first, byte));
            if (key + first < problem.mask.kv_length)
                *reinterpret_cast<uint4 *>(output.first + byte) = piece;
            output = output.from(32 / PIECES_PER_ROW);
        }
    }
};
