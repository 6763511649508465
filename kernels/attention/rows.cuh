// One warp's 16 queries of a slice, from loading them to their output: everything but the matrix
// products, which are all that the two paths do differently with them.
#pragma once

#include "partial_sums.cuh"
#include "watch.cuh"

// The queries as the tiles of one precision need them.
template <bool INT8> struct Queries {
    static constexpr int STEPS = HEAD_DIM / (INT8 ? 32 : 16);
    u32 words[4 * STEPS]; // 16-bit ones are here only with HOLD_QUERIES
    float scale[2];       // from a product to a power of two
    float shift[2] = {};  // what smoothing the keys took from each score, in the same unit

    DEVICE void load(const u8 *slice, const Problem &problem, const Work &work) {
        scale[0] = scale[1] = problem.softmax_scale * LOG2_E;
        if constexpr (INT8) {
            quantise(slice, problem.smoothing + work.head / problem.heads_per_kv * (HEAD_DIM / 4));
        } else if (HOLD_QUERIES) {
#pragma unroll
            for (int step = 0; step < STEPS; step++)
                load_left_operand(words + 4 * step, slice, step);
        }
    }

    // Each row gets its own scale, which costs nothing: a thread's scores lie in the same two rows.
    DEVICE void quantise(const u8 *slice, const Smoothing *smoothing) {
        constexpr int PIECES = HEAD_DIM / 16;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float4 pieces[PIECES];
            float largest = 0, along_mean = 0;
#pragma unroll
            for (int i = 0; i < PIECES; i++) {
                u32 channel = 16 * i + lane() % 4 * 4;
                float4 query = unpack_four<Half>(*reinterpret_cast<const uint2 *>(
                    slice + swizzled_offset<WARPGROUP_ROWS>(own_row() + 8 * row, 2 * channel)));
                along_mean += dot(query, smoothing[channel / 4].mean);
                pieces[i] = smoothing[channel / 4].of_query(query);
                largest = fmaxf(largest, largest_magnitude(pieces[i]));
            }
            float step = scale_for(lanes_max<4>(largest), LARGEST_I8), factor = reciprocal(step);
            shift[row] = lanes_sum<4>(along_mean) * scale[row];
            scale[row] *= step;
#pragma unroll
            for (int i = 0; i < PIECES; i++)
                words[2 * i + row] = to_i8x4(pieces[i] * factor);
        }
    }
};

struct Rows {
    Softmax softmax;
    u32 output[OUTPUTS] = {};
    PartialSums partial_sums;
    Watch watch;

    // Turns a tile's scores into `p`, and calls `finish_previous` as late as it can: without
    // SPECULATE, that is before it writes `p`. The branches here keep ptxas from moving a wait in
    // that function above the exponentials, which would end their overlap with the previous P·V.
    template <bool FIRST, bool INT8, bool FP8, class Wait>
    DEVICE void absorb(u32 (&scores)[SCORES], const Queries<INT8> &queries, KeyTile tile,
                       const Problem &problem, const Work &work, int slice, Probabilities<FP8> &p,
                       Wait finish_previous) {
        // FP8 weights end just under the top of its range, to keep the small ones.
        // GUARDED has a low threshold only for their sake.
        Headroom room = {FP8 ? 8 - problem.rescale_threshold : 0,
                         GUARDED && !FP8 ? 8 : problem.rescale_threshold};
        float scale[2] = {queries.scale[0] * (INT8 ? tile.scale : 1),
                          queries.scale[1] * (INT8 ? tile.scale : 1)};
        bool partial = __any_sync(ALL_LANES, tile.partial);
        bool plain = !FIRST && (!HAS_SCORE_MOD || SOFT_CAP) && !partial;
        PolynomialCap<INT8> cap(scale, queries.shift);
        auto absorb_any = [&](Headroom room) {
            modify_and_mask(scores, scale, queries, tile, partial, problem, work, slice);
            softmax.absorb<false, 0>(scores, scale, room);
        };

        if constexpr (LINEAR_EXP && FP8 && SPECULATE) {
            if (!plain || !softmax.try_to_absorb(scores, scale, room, p)) {
                absorb_any({room.start, 0});
                p.pack(scores);
            }
            finish_previous();
        } else if constexpr (LINEAR_EXP && FP8) {
            HalfWeights weights;
            if (plain) {
                softmax.absorb(scores, scale, room, weights);
            } else {
                absorb_any(room);
                weights.pack(scores);
            }
            finish_previous();
            p.pack(weights);
        } else if (SPECULATE) {
            if (!plain ||
                !(SOFT_CAP ? softmax.try_to_absorb(scores, cap, room, p)
                           : softmax.try_to_absorb<INT8, POLYNOMIAL>(scores, scale, room, p))) {
                absorb_any({room.start, 0});
                p.pack(scores);
            }
            finish_previous();
        } else {
            if (plain && !SOFT_CAP)
                softmax.absorb<INT8, POLYNOMIAL>(scores, scale, room);
            else if (!plain || !softmax.absorb(scores, cap, room))
                absorb_any(room);
            finish_previous();
            p.pack(scores);
        }
    }

    // Leaves floats, which are still to be multiplied by `scale`.
    template <bool INT8>
    static DEVICE void modify_and_mask(u32 (&scores)[SCORES], float (&scale)[2],
                                       const Queries<INT8> &queries, KeyTile tile, bool partial,
                                       const Problem &problem, const Work &work, int slice) {
#pragma unroll
        for (int i = 0; i < SCORES; i++)
            scores[i] = __float_as_uint(score_value<INT8>(scores[i]));
        if (!HAS_SCORE_MOD && !partial)
            return;
        int batch = work.batch, head = work.head - batch * problem.heads;
        int query = work.first_query + slice * WARPGROUP_ROWS + own_row();
        int own_key = tile.first_key + lane() % 4 * 2;
        View views[2] = {problem.mask.view(batch, query), problem.mask.view(batch, query + 8)};
        auto place = [&](int i, bool may_be_past_end = false, int offset = 0) {
            i64 key = may_be_past_end
                          ? min(own_key + offset + column_of(i), problem.mask.kv_length - 1)
                      : SCORE_MOD_READS ? i64(own_key) + column_of(i)
                                        : own_key + column_of(i);
            return views[row_of(i)].place(batch, head, problem.heads, key, &problem.inputs);
        };
        auto modify = [&](bool may_be_past_end) {
#pragma unroll
            for (int i = 0; i < SCORES; i++) {
                float score = fmaf(__uint_as_float(scores[i]), scale[row_of(i)] * LN_2,
                                   queries.shift[row_of(i)] * LN_2);
                scores[i] = __float_as_uint(SCORE_MOD(score, place(i, may_be_past_end)));
            }
            scale[0] = scale[1] = LOG2_E;
        };
        // In a whole tile, a row's reads are constant offsets from one address.
        if (SCORE_MOD_READS && partial)
            modify(true);
        else if (HAS_SCORE_MOD)
            modify(false);
        if (!partial)
            return;
        bool is_full_block = MASK_BLOCK && !(tile.partial & LEFT_TO_MOD);
        // Such a mod's answers are gathered as bits. Unrolled whole, its reads would spill
        // registers.
        u64 refused[2] = {};
        if (MASK_MOD_READS && !is_full_block) {
#pragma unroll 1
            for (int first = 0; first < SCORES; first += 8) {
                u32 bits[2] = {};
#pragma unroll
                for (int i = 0; i < 8; i++)
                    bits[row_of(i)] |= u32(!MASK_MOD(place(i, true, 2 * first)))
                                       << (i / 4 * 2 + i % 2);
                refused[0] |= u64(bits[0]) << first / 2;
                refused[1] |= u64(bits[1]) << first / 2;
            }
        }
#pragma unroll
        for (int row = 0; row < 2; row++) {
            u64 in_view = columns_before<TILE_N>(views[row].end - own_key) &
                          ~columns_before<TILE_N>(views[row].first - own_key) & ~refused[row];
#pragma unroll
            for (int n = 0; n < SCORES / 2; n++) {
                int i = in_row(row, n);
                bool seen = (u32(in_view >> n / 32 * 32) & 1U << n % 32) &&
                            (MASK_MOD_READS || is_full_block || MASK_MOD(place(i)));
                scores[i] = seen ? scores[i] : __float_as_uint(negative_infinity());
            }
        }
    }

    DEVICE void scale_output(float first, float second) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            output[i] = __float_as_uint(__uint_as_float(output[i]) * (row_of(i) ? second : first));
    }

    // Before each P·V.
    template <bool FP8> DEVICE void correct_output(int own) {
        if (softmax.moved)
            scale_output(softmax.correction[0], softmax.correction[1]);
        if constexpr (GUARDED && FP8)
            partial_sums.make_room(output, softmax, own);
    }

    // Low-precision tiles all come first, so they are summed in their own units: without the keys'
    // mean, unless a score_mod needed true scores, and with unscaled FP8 values. This converts
    // once.
    DEVICE void leave_low_precision(const Queries<true> &queries, const Problem &problem,
                                    const Work &work, int own) {
        if constexpr (GUARDED)
            partial_sums.add_to(output, softmax, own);
        if (!HAS_SCORE_MOD) {
            softmax.reference[0] += queries.shift[0];
            softmax.reference[1] += queries.shift[1];
        }
        if (FP8_VALUES)
            scale_output(work.value_scale, work.value_scale);
        if constexpr (GUARDED)
            watch.leave_low_precision(
                output, softmax, Grain::of_query(queries.words, 0, queries.scale[0]),
                Grain::of_query(queries.words, 1, queries.scale[1]), problem, work);
    }

    // What a run gives besides the output.
    DEVICE void write_statistics(const Problem &problem, const Work &work, int slice) const {
        if constexpr (WITH_LSE)
            write_lse(problem, work, slice);
        if constexpr (GUARDED)
            watch.report(output, softmax, problem, work, slice);
    }

    // A row that sees no key has a sum of zero, and so gives minus infinity.
    DEVICE void write_lse(const Problem &problem, const Work &work, int slice) const {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            int query = work.first_query + slice * WARPGROUP_ROWS + own_row() + 8 * row;
            float sum = lanes_sum<4>(softmax.sum[row]);
            if (lane() % 4 == 0 && query < problem.mask.length)
                problem.lse[u64(work.head) * problem.mask.length + query] =
                    (softmax.reference[row] + __log2f(sum)) * LN_2;
        }
    }

    // Over the warp's own queries. A row that sees no key gives zeros.
    DEVICE void write_output(u8 *slice) {
        auto normaliser = [&](int row) {
            float sum = lanes_sum<4>(softmax.sum[row]);
            return sum > 0 ? reciprocal(sum) : 0;
        };
        scale_output(normaliser(0), normaliser(1));
#pragma unroll
        for (int i = 0; i < OUTPUTS; i += 2)
            *reinterpret_cast<u32 *>(slice + 8 * row_of(i) * SLAB_ROW_BYTES + lane() % 4 * 4 +
                                     swizzled_offset<WARPGROUP_ROWS>(own_row(), 2 * column_of(i))) =
                Half::pack(__uint_as_float(output[i]), __uint_as_float(output[i + 1]));
    }
};
