// Weights that are about to be rounded to FP8 need no exact exponential. Read as an integer, an
// FP16 number is 1024 (log2(number) + 15), exactly at powers of two and nearly so between them. So
// a weight's bits are a linear function of its score, and the special-function unit has nothing to
// do. That errs by 1.8% on average and by at most 3.9%, where the rounding errs by 2.65% and 6.25%.
#pragma once

#include "fragments.cuh"
#include "layout.cuh"

// No INT8 score is higher.
constexpr int SCORE_CEILING = HEAD_DIM * 128 * 128;

// 2^(score * scale - reference), for one row's INT8 scores up to `ceiling`.
//
// A subnormal float's bits are an integer too. So a multiply-add of subnormals takes an integer and
// gives one, with no conversion on either side.
struct LinearExp {
    int ceiling;
    float slope, at_ceiling;

    DEVICE LinearExp(int ceiling, float scale, float reference) : ceiling(ceiling) {
        // The straight lines lie above the curve, by a factor of 2^0.0575 on average and 2^0.086 at
        // most. GUARDED must allow for the worst error, so it takes half of that, and errs by 3%.
        constexpr float BIAS = 15 - (GUARDED ? 0.043f : 0.0575f);
        slope = -1024 * scale;
        at_ceiling = (fmaf(float(ceiling), scale, -reference) + BIAS) * 0x1p-139f;
    }

    // Two weights in FP16. Saturation makes one that is too small -0, and one too large NaN.
    DEVICE u32 operator()(int first, int second) const {
        auto bits = [&](int score) {
            return __float_as_uint(fmaf(__int_as_float(ceiling - score), slope, at_ceiling));
        };
        u32 pair;
        asm("cvt.pack.sat.s16.s32 %0, %2, %1;" : "=r"(pair) : "r"(bits(first)), "r"(bits(second)));
        return pair;
    }
};

// A thread's weights of one tile in FP16. Pair i has those of accumulators 2i and 2i + 1.
struct HalfWeights {
    u32 pairs[TILE_N / 4];

    // Returns two parts of the row's sum.
    DEVICE float2 weigh_row(int row, const u32 (&scores)[TILE_N / 2], LinearExp exp) {
        u32 sums;
#pragma unroll
        for (int i = row; i < TILE_N / 4; i += 2) {
            pairs[i] = exp(scores[2 * i], scores[2 * i + 1]);
            if (i == row)
                sums = pairs[i];
            else
                asm("add.rn.f16x2 %0, %0, %1;" : "+r"(sums) : "r"(pairs[i]));
        }
        return f16::unpack(sums);
    }

    DEVICE void pack(const u32 (&weights)[TILE_N / 2]) {
#pragma unroll
        for (int i = 0; i < TILE_N / 4; i++)
            pairs[i] =
                f16::pack(__uint_as_float(weights[2 * i]), __uint_as_float(weights[2 * i + 1]));
    }

    DEVICE u32 in_fp8(int first_pair, int second_pair) const {
        u32 four;
        asm("{ .reg .b16 low, high;\n"
            "  cvt.rn.satfinite.e4m3x2.f16x2 low, %1;\n"
            "  cvt.rn.satfinite.e4m3x2.f16x2 high, %2;\n"
            "  mov.b32 %0, {low, high}; }"
            : "=r"(four)
            : "r"(pairs[first_pair]), "r"(pairs[second_pair]));
        return four;
    }
};
