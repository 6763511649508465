// A Gaussian process over feature vectors. It stores the positions of the observations but not
// their values. So values can be ranked again at each step, and a trial in flight can have a row
// before it has a value.
#pragma once

#include "search/features.h"
#include "search/surrogate/lanes.h"

typedef struct {
    size_t width; // of a feature vector
    // A feature adds weight * gap * (1 + bend * (2 gap - 1)) to the distance. With a bend, near
    // values are more alike, so a trend is expected to go on past the values that were tried.
    float weights[MOST_FEATURES], bends[MOST_FEATURES];
    float noise, short_share;
} Covariance;

// A zeroed one can be closed.
typedef struct {
    Covariance covariance;
    size_t count, capacity;
    float *vectors; // of the rows
    float *factor;  // the Cholesky factor of the rows' covariance, `capacity` floats a row
} Gaussian;

// What one feature adds to the distance between two vectors that differ in it by so much.
static inline float covariance_term(const Covariance *covariance, size_t feature,
                                    float difference) {
    float size = fabsf(difference), gap = size < 1 ? size : 1;
    return covariance->weights[feature] * gap * (1 + covariance->bends[feature] * (2 * gap - 1));
}

// The covariance at a distance, and its derivative.
float covariance_at(const Covariance *covariance, float distance);
float covariance_slope(const Covariance *covariance, float distance);

void gaussian_open(Gaussian *gaussian, const Covariance *covariance, size_t capacity);
void gaussian_close(Gaussian *gaussian);
void gaussian_add(Gaussian *gaussian, const float *vector); // there must be room

// In place, one value a row. Whitening solves by the factor, and leaves what each row adds to those
// before it; nothing, for the rows marked `unknown`, which may be NULL.
void gaussian_whiten(const Gaussian *gaussian, const bool *unknown, float *values);
// Solves by the factor's transpose. After whitening, that gives the rows' weights in a prediction.
void gaussian_unwhiten(const Gaussian *gaussian, float *values);
// Whitens a block's covariances with the rows from `start` on; `whitened` holds those before.
void gaussian_project(const Gaussian *gaussian, const Lanes *block, size_t start, Lanes *whitened);
Lanes gaussian_predict(const Gaussian *gaussian, const Lanes *block, const float *row_weights);

// Scales the weights, by parameter and by kind of feature, to those that best explain the values.
// `freedom` is the standard deviation of a scale's logarithm beforehand.
void covariance_fit(Covariance *covariance, const Features *features, const float *vectors,
                    const float *values, size_t count, double freedom);
