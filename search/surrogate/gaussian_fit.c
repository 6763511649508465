// Maximises the marginal likelihood with Rprop: each scale follows the sign of its own derivative,
// with a step that grows until the sign changes.
#include <stdlib.h>

#include "search/surrogate/gaussian.h"

enum { ITERATIONS = 8, SCALES = MOST_PARAMETERS + FEATURE_KINDS };

static size_t kind_scale(const Feature *feature) {
    return MOST_PARAMETERS + feature->kind;
}

// The derivative of the log likelihood by the logarithm of each weight. The overall variance is
// taken to be the likeliest one.
static void find_slopes(const Covariance *covariance, const float *vectors, const float *values,
                        size_t count, double *slopes) {
    size_t width = covariance->width;
    Gaussian gaussian;
    gaussian_open(&gaussian, covariance, count);
    for (size_t i = 0; i < count; i++)
        gaussian_add(&gaussian, vectors + i * width);
    AUTO_FREE float *solved = allocate(count, sizeof *solved),
                    *inverse = allocate(count, sizeof *inverse);
    memcpy(solved, values, count * sizeof *solved);
    gaussian_whiten(&gaussian, NULL, solved);
    double variance = 1e-12;
    for (size_t i = 0; i < count; i++)
        variance += solved[i] * solved[i] / (double)count;
    gaussian_unwhiten(&gaussian, solved);
    for (size_t i = 0; i < count; i++) {
        memset(inverse, 0, count * sizeof *inverse);
        inverse[i] = 1;
        gaussian_whiten(&gaussian, NULL, inverse);
        gaussian_unwhiten(&gaussian, inverse);
        for (size_t j = 0; j < i; j++) {
            float terms[MOST_FEATURES], distance = 0;
            for (size_t k = 0; k < width; k++)
                distance += terms[k] =
                    covariance_term(covariance, k, vectors[i * width + k] - vectors[j * width + k]);
            double pull = (solved[i] * solved[j] / variance - inverse[j]) *
                          covariance_slope(covariance, distance);
            for (size_t k = 0; k < width; k++)
                slopes[k] += pull * terms[k];
        }
    }
    gaussian_close(&gaussian);
}

static void apply_scales(Covariance *covariance, const Features *features, const double *scales) {
    for (size_t i = 0; i < features->count; i++) {
        const Feature *feature = &features->items[i];
        double scale = scales[kind_scale(feature)];
        if (!feature_is_of_launch(feature))
            scale += (scales[feature->first] + scales[feature->second]) / 2;
        covariance->weights[i] = feature->weight * (float)exp(scale);
    }
}

void covariance_fit(Covariance *covariance, const Features *features, const float *vectors,
                    const float *values, size_t count, double freedom) {
    double scales[SCALES] = {0}, strides[SCALES] = {0};
    apply_scales(covariance, features, scales);
    for (int iteration = 0; iteration < ITERATIONS && freedom > 0; iteration++) {
        double by_weight[MOST_FEATURES] = {0}, slopes[SCALES] = {0};
        find_slopes(covariance, vectors, values, count, by_weight);
        for (size_t i = 0; i < features->count; i++) {
            slopes[kind_scale(&features->items[i])] += by_weight[i];
            if (feature_is_of_launch(&features->items[i]))
                continue;
            slopes[features->items[i].first] += by_weight[i] / 2;
            slopes[features->items[i].second] += by_weight[i] / 2;
        }
        for (size_t i = 0; i < SCALES; i++) {
            double slope = slopes[i] - scales[i] / (freedom * freedom);
            strides[i] = iteration == 0           ? copysign(freedom / 3, slope)
                         : slope * strides[i] > 0 ? strides[i] * 1.2
                                                  : strides[i] * -0.5;
            scales[i] += strides[i];
        }
        apply_scales(covariance, features, scales);
    }
}
