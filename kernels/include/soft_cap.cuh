// cap · tanh(logit / cap), as Gemma applies to its logits.
#pragma once

#include "numbers.cuh"

struct SoftCap {
    float cap, inverse;

    DEVICE explicit SoftCap(float cap) : cap(cap), inverse(reciprocal(cap)) {
    }

    // Within a few roundings of the cap. The tanh instruction would be off by cap / 2,048.
    DEVICE float operator()(float logit) const {
        return fmaf(reciprocal(1 + fast_exp2(logit * (2 * LOG2_E * inverse))), -2 * cap, cap);
    }

    // The derivative, from the capped value.
    DEVICE float slope(float capped) const {
        float share = capped * inverse;
        return fmaf(-share, share, 1);
    }
};
