#include "search/surrogate/gaussian.h"

#include <stdlib.h>

// The covariance is a constant, plus a long decay, plus a little of one eight times shorter. A
// decay is (1 + d / 32)^-32: close to exp(-d), as sound a covariance, and only multiplications.
static const float CONSTANT_SHARE = 1;

static Lanes square_times(Lanes x, int times) {
    for (int i = 0; i < times; i++)
        x *= x;
    return x;
}

static Lanes long_decay(Lanes distance) {
    return square_times(1 / (1 + distance * (1.0f / 32)), 5);
}

static Lanes covariances_at(const Covariance *covariance, Lanes distance) {
    Lanes decay = long_decay(distance);
    return CONSTANT_SHARE + decay + covariance->short_share * square_times(decay, 3);
}

float covariance_at(const Covariance *covariance, float distance) {
    return covariances_at(covariance, (Lanes){distance})[0];
}

float covariance_slope(const Covariance *covariance, float distance) {
    Lanes decay = long_decay((Lanes){distance});
    return -(decay[0] + 8 * covariance->short_share * square_times(decay, 3)[0]) /
           (1 + distance / 32);
}

// Of each of a block's vectors with one other. The block holds one Lanes for each feature.
static Lanes covariance_of_block(const Covariance *covariance, const Lanes *block,
                                 const float *vector) {
    Lanes distance = {0};
    for (size_t i = 0; i < covariance->width; i++) {
        Lanes gap = lanes_gap(block[i] - vector[i]);
        if (covariance->bends[i] > 0)
            gap *= 1 + covariance->bends[i] * (2 * gap - 1);
        distance += covariance->weights[i] * gap;
    }
    return covariances_at(covariance, distance);
}

void gaussian_open(Gaussian *gaussian, const Covariance *covariance, size_t capacity) {
    *gaussian =
        (Gaussian){*covariance, 0, capacity, allocate(capacity * covariance->width, sizeof(float)),
                   allocate(capacity * capacity, sizeof(float))};
}

void gaussian_close(Gaussian *gaussian) {
    free(gaussian->vectors);
    free(gaussian->factor);
    *gaussian = (Gaussian){0};
}

static float *factor_row(const Gaussian *gaussian, size_t row) {
    return gaussian->factor + row * gaussian->capacity;
}

static const float *row_vector(const Gaussian *gaussian, size_t row) {
    return gaussian->vectors + row * gaussian->covariance.width;
}

static double dot(const float *a, const float *b, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

void gaussian_add(Gaussian *gaussian, const float *vector) {
    const Covariance *covariance = &gaussian->covariance;
    size_t count = gaussian->count;
    float *row = factor_row(gaussian, count);
    for (size_t i = 0; i < count; i++) {
        const float *other = row_vector(gaussian, i);
        float distance = 0;
        for (size_t j = 0; j < covariance->width; j++)
            distance += covariance_term(covariance, j, vector[j] - other[j]);
        row[i] = covariance_at(covariance, distance);
    }
    gaussian_whiten(gaussian, NULL, row);
    row[count] = (float)sqrt(fmax(covariance_at(covariance, 0) - dot(row, row, count), 0) +
                             covariance->noise);
    memcpy(gaussian->vectors + count * covariance->width, vector,
           covariance->width * sizeof *vector);
    gaussian->count++;
}

void gaussian_whiten(const Gaussian *gaussian, const bool *unknown, float *values) {
    for (size_t i = 0; i < gaussian->count; i++) {
        const float *row = factor_row(gaussian, i);
        values[i] = unknown && unknown[i] ? 0 : (float)(values[i] - dot(row, values, i)) / row[i];
    }
}

void gaussian_unwhiten(const Gaussian *gaussian, float *values) {
    for (size_t i = gaussian->count; i-- > 0;) {
        const float *row = factor_row(gaussian, i);
        values[i] /= row[i];
        for (size_t j = 0; j < i; j++)
            values[j] -= row[j] * values[i];
    }
}

void gaussian_project(const Gaussian *gaussian, const Lanes *block, size_t start, Lanes *whitened) {
    for (size_t i = start; i < gaussian->count; i++) {
        const float *row = factor_row(gaussian, i);
        Lanes direct = covariance_of_block(&gaussian->covariance, block, row_vector(gaussian, i));
        whitened[i] = (direct - lanes_dot(whitened, row, i)) / row[i];
    }
}

Lanes gaussian_predict(const Gaussian *gaussian, const Lanes *block, const float *row_weights) {
    Lanes sum = {0};
    for (size_t i = 0; i < gaussian->count; i++)
        sum += row_weights[i] *
               covariance_of_block(&gaussian->covariance, block, row_vector(gaussian, i));
    return sum;
}
