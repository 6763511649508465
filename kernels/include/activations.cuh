// Activation functions in FP32. They avoid the approximate tanh instruction, whose error would
// swamp the small results of negative arguments.
#pragma once

#include "numbers.cuh"

DEVICE float silu(float x) {
    return x * reciprocal(1 + fast_exp2(x * -LOG2_E));
}

// The tanh form, in which (1 + tanh(u)) / 2 is the logistic function of 2u.
DEVICE float gelu(float x) {
    constexpr float LINEAR = -2 * LOG2_E * 0.7978845608f, CUBIC = LINEAR * 0.044715f;
    return x * reciprocal(1 + fast_exp2(x * fmaf(x * x, CUBIC, LINEAR)));
}

// The exact form. 1 + erf(u) would cancel for negative arguments, and erfc(-u) does not.
DEVICE float gelu_erf(float x) {
    return 0.5f * x * erfcf(x * -0.7071067812f);
}
