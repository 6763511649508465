// The online softmax that tiles of both precisions share, on scores in the tensor cores' registers.
#pragma once

#include "cap.cuh"
#include "linear_exp.cuh"

constexpr int SCORES = TILE_N / 2, OUTPUTS = HEAD_DIM / 2; // registers a thread, for one slice

template <bool INTEGERS> DEVICE float score_value(u32 bits) {
    return INTEGERS ? float(int(bits)) : __uint_as_float(bits);
}

// Probabilities as the left operand of P·V: four registers for each of its instructions.
template <bool FP8> struct Probabilities {
    static constexpr int STEPS = TILE_N / (FP8 ? 32 : 16);
    u32 words[4 * STEPS];

    DEVICE void pack(const u32 (&weights)[SCORES]) {
        auto at = [&](int i) { return __uint_as_float(weights[i]); };
#pragma unroll
        for (int word = 0; word < 4 * STEPS; word++) {
            if constexpr (FP8) {
                int i = word / 2 * 8 + word % 2 * 2; // the order that key_in_strip describes
                words[word] = to_e4m3x4({at(i), at(i + 1), at(i + 4), at(i + 5)});
            } else {
                words[word] = Half::pack(at(2 * word), at(2 * word + 1));
            }
        }
    }

    DEVICE void pack(const HalfWeights &weights) {
#pragma unroll
        for (int word = 0; word < 4 * STEPS; word++) {
            int pair = word / 2 * 4 + word % 2;
            words[word] = weights.in_fp8(pair, pair + 2);
        }
    }
};

// How large weights may be, in powers of two. A row's largest starts at `start`, and the output is
// rescaled only when it would grow by more than `slack`.
struct Headroom {
    int start, slack;

    DEVICE float largest_weight() const {
        return __int_as_float((127 + start + slack) << 23);
    }
};

// For a thread's two rows, in units of log2. Four lanes share each row, and each keeps its own part
// of the sum until the end.
struct Softmax {
    float reference[2] = {-1e30f, -1e30f}; // finite, since a row's first tile may be wholly masked
    float sum[2] = {0, 0};
    float correction[2]; // what the output must be multiplied by before the next tile is added
    bool moved;          // some correction in the warp is not 1

    // Turns scores, times `scale`, into weights, in place.
    template <bool INTEGERS, int POLYNOMIALS>
    DEVICE void absorb(u32 (&scores)[SCORES], const float (&scale)[2], Headroom room) {
#pragma unroll
        for (int row = 0; row < 2; row++)
            make_room(row, lanes_max<4>(largest<INTEGERS>(scores, row)) * scale[row], room);
        add_weights(scores, [&](int i) { return weigh<INTEGERS, POLYNOMIALS>(scores, scale, i); });
    }

    // The same under the soft cap. If the warp's scores do not suit the polynomial, nothing
    // changes.
    template <bool INTEGERS>
    DEVICE bool absorb(u32 (&scores)[SCORES], PolynomialCap<INTEGERS> cap, Headroom room) {
        float top[2];
        bool suits = true;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            top[row] = cap(lanes_max<4>(largest<INTEGERS>(scores, row)), row, 0);
            suits &= top[row] <= cap.CEILING && fmaxf(top[row], reference[row]) >= cap.FLOOR;
        }
        if (__any_sync(ALL_LANES, !suits))
            return false;
        make_room(0, top[0], room);
        make_room(1, top[1], room);
        add_weights(scores, [&](int i) { return weigh(scores, cap, i); });
        return true;
    }

    // The same for INT8 scores, by LinearExp.
    DEVICE void absorb(const u32 (&scores)[SCORES], const float (&scale)[2], Headroom room,
                       HalfWeights &weights) {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            int top = largest_bits<true>(scores, row);
            make_room(row, lanes_max<4>(float(top)) * scale[row], room);
            float2 parts = weights.weigh_row(row, scores, {top, scale[row], reference[row]});
            sum[row] += parts.x + parts.y;
        }
        note_corrections();
    }

    // Bets that the references still hold, and so needs no maximum: the sums, which are needed
    // anyway, bound every weight. If a warp loses the bet, nothing has changed but `p`.
    template <bool INTEGERS, int POLYNOMIALS, bool FP8>
    DEVICE bool try_to_absorb(const u32 (&scores)[SCORES], const float (&scale)[2], Headroom room,
                              Probabilities<FP8> &p) {
        return try_weights(
            p, [&](int i) { return weigh<INTEGERS, POLYNOMIALS>(scores, scale, i); },
            [&](float first, float second) {
                return fmaxf(first, second) > room.largest_weight();
            });
    }

    // Under the soft cap, the sums also show that no score is over the polynomial's ceiling.
    template <bool INTEGERS, bool FP8>
    DEVICE bool try_to_absorb(const u32 (&scores)[SCORES], PolynomialCap<INTEGERS> cap,
                              Headroom room, Probabilities<FP8> &p) {
        auto is_unfit = [&](int row, float most) {
            return reference[row] < cap.FLOOR ||
                   most > fminf(room.largest_weight(), fast_exp2(cap.CEILING - reference[row]));
        };
        return try_weights(
            p, [&](int i) { return weigh(scores, cap, i); },
            [&](float first, float second) { return is_unfit(0, first) | is_unfit(1, second); });
    }

    // The bet for INT8 scores, by LinearExp. A NaN loses it.
    DEVICE bool try_to_absorb(const u32 (&scores)[SCORES], const float (&scale)[2], Headroom room,
                              Probabilities<true> &p) {
        HalfWeights weights;
        float2 parts[2];
        bool fits = true;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            parts[row] =
                weights.weigh_row(row, scores, {SCORE_CEILING, scale[row], reference[row]});
            fits &= parts[row].x <= room.largest_weight() & parts[row].y <= room.largest_weight();
        }
        p.pack(weights);
        if (__any_sync(ALL_LANES, !fits))
            return false;
        sum[0] += parts[0].x + parts[0].y;
        sum[1] += parts[1].x + parts[1].y;
        moved = false;
        return true;
    }

    // Moves a row's reference, if its `top` score needs that.
    DEVICE void make_room(int row, float top, Headroom room) {
        float wanted = top - float(room.start);
        wanted = wanted > reference[row] + float(room.slack) ? wanted : reference[row];
        correction[row] = fast_exp2(reference[row] - wanted);
        reference[row] = wanted;
        sum[row] *= correction[row];
    }

    DEVICE void note_corrections() {
        moved = __any_sync(ALL_LANES, correction[0] != 1 || correction[1] != 1);
    }

    template <class Weigh> DEVICE void add_weights(u32 (&scores)[SCORES], Weigh weight_of) {
        note_corrections();
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            float weight = weight_of(i);
            sum[row_of(i)] += weight;
            scores[i] = __float_as_uint(weight);
        }
    }

    // `is_lost` gets a bound on each row's weights.
    template <bool FP8, class Weigh, class Test>
    DEVICE bool try_weights(Probabilities<FP8> &p, Weigh weight_of, Test is_lost) {
        u32 weights[SCORES];
        float parts[4];
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            float weight = weight_of(i);
            parts[i % 4] = i < 4 ? weight : parts[i % 4] + weight;
            weights[i] = __float_as_uint(weight);
        }
        p.pack(weights);
        if (__any_sync(ALL_LANES, is_lost(fmaxf(parts[0], parts[1]), fmaxf(parts[2], parts[3]))))
            return false;
        sum[0] += parts[0] + parts[1];
        sum[1] += parts[2] + parts[3];
        moved = false;
        return true;
    }

    // POLYNOMIALS in every eight weights of a row spare the special-function unit.
    template <bool INTEGERS, int POLYNOMIALS>
    DEVICE float weigh(const u32 (&scores)[SCORES], const float (&scale)[2], int i) const {
        float score = score_value<INTEGERS>(scores[i]);
        int row = row_of(i);
        return (i / 4 + i % 2 * 4) % 8 < POLYNOMIALS
                   ? polynomial_exp2(score, scale[row], -reference[row])
                   : fast_exp2(fmaf(score, scale[row], -reference[row]));
    }

    template <bool INTEGERS>
    DEVICE float weigh(const u32 (&scores)[SCORES], PolynomialCap<INTEGERS> cap, int i) const {
        return fast_exp2(cap(score_value<INTEGERS>(scores[i]), row_of(i), -reference[row_of(i)]));
    }

    template <bool INTEGERS> static DEVICE float largest(const u32 (&scores)[SCORES], int row) {
        return score_value<INTEGERS>(largest_bits<INTEGERS>(scores, row));
    }

    // Integers are compared as they are: on Hopper one instruction takes the largest of three.
    template <bool INTEGERS> static DEVICE u32 largest_bits(const u32 (&scores)[SCORES], int row) {
        u32 top = scores[in_row(row, 0)];
#pragma unroll
        for (int n = 1; n < SCORES / 2; n++) {
            u32 next = scores[in_row(row, n)];
            top = INTEGERS ? u32(max(int(top), int(next)))
                           : __float_as_uint(fmaxf(__uint_as_float(top), __uint_as_float(next)));
        }
        return top;
    }
};
