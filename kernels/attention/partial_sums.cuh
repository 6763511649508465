// FP8 products keep only about 14 bits of their sums, and drop the rest of each term. Over many
// keys with like values that loses a large share. So the `guarded` layout moves the output aside at
// intervals, in BF16, to the end of the block's shared memory.
#pragma once

#include "softmax.cuh"
#include "vectors.cuh"

// `own` says which of its slices a thread has in hand.
struct PartialSums {
    static constexpr int SUMMED_TILES = SUMMED_KEYS / TILE_N;

    float reference[2] = {-1e30f, -1e30f}; // the softmax's, at the last move
    u32 tiles = 0;

    // Those of accumulators i to i + 7.
    static DEVICE Halves<bf16, 8> &eight(int own, int i) {
        constexpr int COMPUTING = WARPGROUPS * WARPGROUP_THREADS;
        extern __shared__ __align__(16) u8 block_bytes[];
        auto all = reinterpret_cast<Halves<bf16, 8> *>(block_bytes + SHARED_BYTES - PARTIAL_BYTES);
        return all[(own * OUTPUTS + i) / 8 * COMPUTING + threadIdx.x % COMPUTING];
    }

    // Before each FP8 P·V, once the output is corrected.
    DEVICE void make_room(u32 (&output)[OUTPUTS], const Softmax &softmax, int own) {
        if (tiles > 0 && tiles % SUMMED_TILES == 0) {
            add_to(output, softmax, own);
#pragma unroll
            for (int i = 0; i < OUTPUTS; i += 8)
                eight(own, i) =
                    Halves<bf16, 8>::of([&](int j) { return __uint_as_float(output[i + j]); });
#pragma unroll
            for (u32 &sum : output)
                sum = 0;
            reference[0] = softmax.reference[0];
            reference[1] = softmax.reference[1];
        }
        tiles++;
    }

    // After the last.
    DEVICE void add_to(u32 (&output)[OUTPUTS], const Softmax &softmax, int own) const {
        if (tiles <= SUMMED_TILES)
            return;
        float factors[2] = {fast_exp2(reference[0] - softmax.reference[0]),
                            fast_exp2(reference[1] - softmax.reference[1])};
#pragma unroll
        for (int i = 0; i < OUTPUTS; i += 8) {
            Halves<bf16, 8> earlier = eight(own, i);
#pragma unroll
            for (int j = 0; j < 8; j++)
                output[i + j] = __float_as_uint(
                    fmaf(earlier[j], factors[row_of(j)], __uint_as_float(output[i + j])));
        }
    }
};
