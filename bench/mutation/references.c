// The references that tiletune is given. The benchmark's own check does not use them.
#include <math.h>
#include <stdint.h>

void argmax(float *maxima, int32_t *indices, const float *x, int rows, int columns) {
    for (int row = 0; row < rows; row++, x += columns) {
        int best = 0;
        for (int i = 1; i < columns; i++)
            best = x[i] > x[best] ? i : best;
        maxima[row] = x[best];
        indices[row] = best;
    }
}

void histogram(int32_t *counts, const uint8_t *bytes, int n) {
    for (int bin = 0; bin < 256; bin++)
        counts[bin] = 0;
    for (int i = 0; i < n; i++)
        counts[bytes[i]]++;
}

void padding_mask(float *y, const float *x, const float *bias, const int32_t *lengths, float scale,
                  int rows, int columns) {
    for (int row = 0; row < rows; row++, x += columns, y += columns)
        for (int i = 0; i < columns; i++)
            y[i] = i < lengths[row] ? (float)((double)x[i] * scale + bias[i]) : -1e30f;
}

void log_softmax(float *y, const float *x, int rows, int columns) {
    for (int row = 0; row < rows; row++, x += columns, y += columns) {
        double sum = 0;
        for (int i = 0; i < columns && i <= row; i++)
            sum += exp(x[i]);
        for (int i = 0; i < columns; i++)
            y[i] = i <= row ? (float)(x[i] - log(sum)) : -INFINITY;
    }
}

void moments(float *mean, float *square, const float *gradient, float rate, float square_rate,
             int n) {
    for (int i = 0; i < n; i++) {
        double value = gradient[i];
        mean[i] = (float)((1.0 - rate) * mean[i] + rate * value);
        square[i] = (float)((1.0 - square_rate) * square[i] + square_rate * value * value);
    }
}

void layernorm(float *y, float *inverse_deviations, const float *x, const float *weight,
               const float *bias, float epsilon, int rows, int columns) {
    for (int row = 0; row < rows; row++, x += columns, y += columns) {
        double mean = 0, variance = 0;
        for (int i = 0; i < columns; i++)
            mean += (double)x[i] / columns;
        for (int i = 0; i < columns; i++)
            variance += (x[i] - mean) * (x[i] - mean) / columns;
        double deviation = sqrt(variance + epsilon);
        inverse_deviations[row] = (float)(1 / deviation);
        for (int i = 0; i < columns; i++)
            y[i] = (float)((x[i] - mean) / deviation * weight[i] + bias[i]);
    }
}

void prefix_sum(float *y, const float *x, int n) {
    double sum = 0;
    for (int i = 0; i < n; i++)
        y[i] = (float)(sum += x[i]);
}
