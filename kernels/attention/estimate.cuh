// The `guarded` layout's estimate of what low precision adds to a row's error. Every part of that
// error is proportional to the row's weight in low-precision tiles, and to values that the kernel
// has summed anyway. So the estimate adds nothing to the loop over tiles. docs/routing.md derives
// it.
#pragma once

#include "layout.cuh"

// Of a query or of keys in INT8: the square of the step between codes, and of the norm.
struct alignas(8) Grain {
    float step_square, power;

    // Of a score, where the query's grain includes the softmax scale.
    DEVICE float variance_with(Grain other) const {
        return (step_square * other.power + power * other.step_square) * (1.0f / 12);
    }

    // Of a thread's row, from the INT8 queries in its registers. `scale` gives units of log2.
    template <int WORDS>
    static DEVICE Grain of_query(const u32 (&words)[WORDS], int row, float scale) {
        int codes = 0;
#pragma unroll
        for (int i = row; i < WORDS; i += 2)
            codes = __dp4a(int(words[i]), int(words[i]), codes);
        float step_square = scale * scale * (LN_2 * LN_2);
        return {step_square, step_square * lanes_sum<4>(float(codes))};
    }
};

// What a row's low-precision tiles have given. Values are taken less their head's mean.
struct LowPart {
    float log_weight; // of their sum of weights, in units of log2
    float power;      // the squared norm of their weighted mean value
    float variance;   // of their scores, at most

    // `log_sum` is of the whole row's weights, and `row_power` the squared norm of its output.
    DEVICE float squared_error(float log_sum, float row_power, int low_keys,
                               float value_scale) const {
        if (log_weight == negative_infinity())
            return 0;
        // Rounding to FP8 errs by 2.65% on average, once in a weight and once in a value.
        constexpr float ROUNDINGS = 2 * 0.0265f * 0.0265f;
        // What FP8 products drop if all their terms are alike, and BF16 then of their sums.
        float cut = float(min(low_keys, SUMMED_KEYS)) * 0x1p-15f + float(low_keys) * 0x1p-22f;
        float underflow = HEAD_DIM * (0x1p-10f * value_scale) * (0x1p-10f * value_scale);
        // LinearExp errs as a score does. Equal scores share its error, which is at most 3%.
        float spread = variance + (LINEAR_EXP ? 0.03f * 0.03f : 0);
        float log_share = 2 * (log_weight - log_sum);
        // An error that all these scores share moves weight from or to the 16-bit tiles.
        float exact_power = fmaxf(row_power - fast_exp2(log_share) * power, 0);
        // Where scores are very coarse, a key may deserve far more weight than it got.
        return fast_exp2(fminf(log_share + spread, 40)) *
               ((ROUNDINGS + cut * cut + spread) * power + spread * exact_power + underflow);
    }
};

// Summed over the 16 rows of a warp.
struct alignas(8) Report {
    float squared_error, power;
};
constexpr int STRIPE_REPORTS = STRIPE / 16;

// After the room for Guard::redone come the heads, numbered over the whole batch. Each row of the
// batch has its slowest first.
template <class Number> DEVICE Number *slowest_first(Number *redone, int all_stripes) {
    return redone + 1 + all_stripes;
}

// What the attention kernel takes under this layout.
struct Guard {
    const float *v_means;    // [key/value head][channel]
    const Grain *key_grains; // [key/value head], the coarsest of any tile but the first
    Report *reports;         // [head][stripe][STRIPE_REPORTS]
    const int *redone;       // a count, and then that many stripes, numbered over all heads

    // The two channels that accumulators i and i + 1 of a thread's output hold.
    DEVICE float2 mean_at(int kv_head, int i) const {
        return reinterpret_cast<const float2 *>(v_means +
                                                kv_head * HEAD_DIM)[i / 4 * 4 + lane() % 4];
    }
};
