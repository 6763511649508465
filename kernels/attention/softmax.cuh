// The online softmax that tiles of both precisions share, on scores in wgmma's register layout.
#pragma once

#include "layout.cuh"

constexpr int SCORES = TILE_N / 2, OUTPUTS = HEAD_DIM / 2; // registers a thread

// A row's reference maximum lags the true one by up to this many powers of two. The output then
// rarely needs rescaling, and probabilities reach 2^SLACK, which FP16 and FP8 hold.
constexpr int SLACK = 4;
// FP8 probabilities are raised by this power of two, to use the top of its range.
constexpr int FP8_BOOST = 8 - SLACK;

// Accumulator i belongs to the first or the second of a thread's two rows.
DEVICE constexpr int row_of(int i) {
    return i / 2 % 2;
}

// The n-th accumulator of a row.
DEVICE constexpr int in_row(int row, int n) {
    return n / 2 * 4 + 2 * row + n % 2;
}

// For a thread's two rows, in units of log2. Four lanes share each row, and each keeps its own part
// of the sum until the end.
struct Softmax {
    float maximum[2] = {-1e30f, -1e30f}; // finite, since a row's first tile may be wholly masked
    float sum[2] = {0, 0};
    float correction[2]; // what the output must be multiplied by before the next tile is added

    // Turns scores, times `scale`, into probabilities times 2^BOOST, in place.
    template <bool INTEGERS, int BOOST>
    DEVICE void absorb(u32 (&scores)[SCORES], const float (&scale)[2]) {
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float top = lanes_max<4>(largest<INTEGERS>(scores, row) * scale[row]);
            top = top > maximum[row] + SLACK ? top : maximum[row];
            correction[row] = fast_exp2(maximum[row] - top);
            maximum[row] = top;
            sum[row] *= correction[row];
        }
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            float probability = fast_exp2(
                fmaf(value<INTEGERS>(scores[i]), scale[row_of(i)], BOOST - maximum[row_of(i)]));
            sum[row_of(i)] += probability;
            scores[i] = __float_as_uint(probability);
        }
    }

    // The same, for a tile of which each row sees only the first `visible` keys.
    template <bool INTEGERS, int BOOST>
    DEVICE void absorb_masked(u32 (&scores)[SCORES], const float (&scale)[2],
                              const int (&visible)[2]) {
        int own_column = threadIdx.x % 4 * 2;
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            bool seen = i / 4 * 8 + i % 2 < visible[row_of(i)] - own_column;
            scores[i] = __float_as_uint(seen ? value<INTEGERS>(scores[i]) : negative_infinity());
        }
        absorb<false, BOOST>(scores, scale);
    }

    DEVICE void correct(u32 (&output)[OUTPUTS]) const {
        if (__any_sync(ALL_LANES, correction[0] != 1 || correction[1] != 1))
            multiply(output, correction);
    }

    static DEVICE void multiply(u32 (&output)[OUTPUTS], const float (&factor)[2]) {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            output[i] = __float_as_uint(__uint_as_float(output[i]) * factor[row_of(i)]);
    }

    template <bool INTEGERS> static DEVICE float value(u32 score) {
        return INTEGERS ? float(int(score)) : __uint_as_float(score);
    }

    // Integers are compared as they are: one instruction takes the largest of three.
    template <bool INTEGERS> static DEVICE float largest(const u32 (&scores)[SCORES], int row) {
        u32 top = scores[in_row(row, 0)];
#pragma unroll
        for (int n = 1; n < SCORES / 2; n++) {
            u32 next = scores[in_row(row, n)];
            top = INTEGERS ? u32(max(int(top), int(next)))
                           : __float_as_uint(fmaxf(__uint_as_float(top), __uint_as_float(next)));
        }
        return value<INTEGERS>(top);
    }
};

// Probabilities as the left operand of P·V: four registers for each of its instructions.
template <bool FP8> struct Probabilities {
    static constexpr int STEPS = TILE_N / (FP8 ? 32 : 16);
    u32 words[4 * STEPS];

    DEVICE void pack(const u32 (&scores)[SCORES]) {
        auto at = [&](int i) { return __uint_as_float(scores[i]); };
#pragma unroll
        for (int word = 0; word < 4 * STEPS; word++) {
            if constexpr (FP8) {
                int i =
                    word / 2 * 8 + word % 2 * 2; // this is the order that key_in_strip describes
                words[word] = to_e4m3x4(at(i), at(i + 1), at(i + 4), at(i + 5));
            } else {
                words[word] = to_f16x2(at(2 * word), at(2 * word + 1));
            }
        }
    }
};
