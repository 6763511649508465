// The soft cap as a polynomial, for the tiles whose scores are small enough. By its definition it
// takes the special-function unit twice for each score, and the softmax already keeps that busy.
#pragma once

#include "mods.cuh"

// Turns the products of a thread's two rows into capped scores, in units of log2. It always rises,
// so the largest product gives the largest score.
template <bool INTEGERS> struct PolynomialCap {
    // The scores up to 0.4 CAP are within 6e-5, a quarter of what rounding a weight to FP16 can
    // cost. Those below -0.4 CAP come out too low, which does not matter in a row that has a score
    // over FLOOR.
    static constexpr float CEILING = 0.38f * CAP * LOG2_E, FLOOR = -0.2f * CAP * LOG2_E;

    float scale[2], shift[2]; // of integers only
    float linear, cubic, quintic;

    // Floats have one scale for both rows, which goes into the coefficients.
    DEVICE PolynomialCap(const float (&scale)[2], const float (&shift)[2])
        : scale{scale[0], scale[1]}, shift{shift[0], shift[1]} {
        float unit = INTEGERS ? 1 : scale[0], step = unit * (LN_2 / CAP), square = step * step;
        linear = 0.99997883f * unit;
        cubic = -0.33225417f * unit * square;
        quintic = 0.11942337f * unit * square * square;
    }

    // The capped score, plus `bias`.
    DEVICE float operator()(float product, int row, float bias) const {
        float x = INTEGERS ? fmaf(product, scale[row], shift[row]) : product, square = x * x;
        return fmaf(x, fmaf(square, fmaf(square, quintic, cubic), linear), bias);
    }
};
