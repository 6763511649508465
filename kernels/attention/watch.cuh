// Under the `guarded` layout, a warp estimates the error of all its rows as it finishes them.
#pragma once

#include "softmax.cuh"
#include "work.cuh"

// Four lanes share two rows. To save registers, each lane keeps only one of them.
struct Watch {
    LowPart low = {negative_infinity()};

    static DEVICE float own(float first, float second) {
        return lane() % 2 ? second : first;
    }

    static DEVICE float own_sum(const float (&parts)[2]) {
        return own(lanes_sum<4>(parts[0]), lanes_sum<4>(parts[1]));
    }

    // After the last low-precision tile. This also gives the values their mean back.
    DEVICE void leave_low_precision(u32 (&output)[OUTPUTS], const Softmax &softmax, Grain first,
                                    Grain second, const Problem &problem, const Work &work) {
        int kv_head = quotient(work.head, problem.heads_per_kv);
        float sums[2] = {lanes_sum<4>(softmax.sum[0]), lanes_sum<4>(softmax.sum[1])},
              powers[2] = {};
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            float2 mean = problem.guard.mean_at(kv_head, i);
            float value = __uint_as_float(output[i]);
            powers[row_of(i)] += value * value;
            output[i] = __float_as_uint(fmaf(sums[row_of(i)], i % 2 ? mean.y : mean.x, value));
        }
        Grain keys = problem.guard.key_grains[kv_head];
        float sum = own(sums[0], sums[1]);
        low = {own(softmax.reference[0], softmax.reference[1]) + __log2f(sum),
               own_sum(powers) * reciprocal(sum * sum),
               own(first.variance_with(keys), second.variance_with(keys))};
    }

    // After the last tile, before the output is divided by the sums.
    DEVICE void report(const u32 (&output)[OUTPUTS], const Softmax &softmax, const Problem &problem,
                       const Work &work, int slice) const {
        int kv_head = quotient(work.head, problem.heads_per_kv);
        float sums[2] = {lanes_sum<4>(softmax.sum[0]), lanes_sum<4>(softmax.sum[1])};
        float powers[2] = {}, centred_powers[2] = {};
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            powers[row_of(i)] += __uint_as_float(output[i]) * __uint_as_float(output[i]);
        if (work.low_tiles) {
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++) {
                float2 mean = problem.guard.mean_at(kv_head, i);
                float centred =
                    fmaf(-sums[row_of(i)], i % 2 ? mean.y : mean.x, __uint_as_float(output[i]));
                centred_powers[row_of(i)] += centred * centred;
            }
        }
        float sum = own(sums[0], sums[1]), normaliser = reciprocal(sum * sum);
        float power = own_sum(powers) * normaliser;
        float squared_error = low.squared_error(
            own(softmax.reference[0], softmax.reference[1]) + __log2f(sum),
            own_sum(centred_powers) * normaliser, work.low_tiles * TILE_N, work.value_scale);

        int query = work.first_query + slice * WARPGROUP_ROWS + own_row() + lane() % 2 * 8;
        bool counts = lane() % 4 < 2 && query < problem.mask.length && sum != 0;
        Report total = {lanes_sum<32>(counts ? squared_error : 0),
                        lanes_sum<32>(counts ? power : 0)};
        if (lane() == 0)
            problem.guard
                .reports[u64(work.head) * problem.stripes() * STRIPE_REPORTS + query / 16] = total;
    }
};
