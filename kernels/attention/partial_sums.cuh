// FP8 products keep only about 14 bits of their sums, and drop the rest of each term. Over many
// keys with like values that loses a large share. So the `guarded` layout moves the output aside at
// intervals, in BF16, since there are no registers for a second copy in FP32.
#pragma once

#include "softmax.cuh"

struct PartialSums {
    u32 pairs[OUTPUTS / 2] = {};
    float reference[2] = {-1e30f, -1e30f}; // the softmax's, at the last move
    int keys = 0;                          // in the output since then

    // Before each FP8 P·V, once the output is corrected.
    DEVICE void make_room(u32 (&output)[OUTPUTS], const Softmax &softmax) {
        keys += TILE_N;
        if (keys <= SUMMED_KEYS)
            return;
        keys = TILE_N;
        u32 factors[2];
#pragma unroll
        for (int row = 0; row < 2; row++) {
            float factor = fast_exp2(reference[row] - softmax.reference[row]);
            factors[row] = bf16::pack(factor, factor);
            reference[row] = softmax.reference[row];
        }
#pragma unroll
        for (int i = 0; i < OUTPUTS; i += 2) {
            u32 terms = bf16::pack(__uint_as_float(output[i]), __uint_as_float(output[i + 1]));
            asm("fma.rn.bf16x2 %0, %0, %1, %2;"
                : "+r"(pairs[i / 2])
                : "r"(factors[row_of(i)]), "r"(terms));
            output[i] = output[i + 1] = 0;
        }
    }

    // After the last.
    DEVICE void add_to(u32 (&output)[OUTPUTS], const Softmax &softmax) const {
        float factors[2] = {fast_exp2(reference[0] - softmax.reference[0]),
                            fast_exp2(reference[1] - softmax.reference[1])};
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            float2 pair = bf16::unpack(pairs[i / 2]);
            output[i] = __float_as_uint(
                fmaf(i % 2 ? pair.y : pair.x, factors[row_of(i)], __uint_as_float(output[i])));
        }
    }
};
