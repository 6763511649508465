// Inputs, and an answer to compare with, for both programs here.
#pragma once

#include <math.h>
#include <stddef.h>

enum { HEAD_DIM = 128 };

// Multiples of 1/256 from -1 to 1, which FP16 holds exactly.
static void draw(float *values, size_t count) {
    static unsigned state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = (float)((int)(state >> 23) - 256) / 256;
    }
}

static void attend(double *out, const float *query, const float *k, const float *v, int keys) {
    double total = 0;
    for (int key = 0; key < keys; key++) {
        double score = 0;
        for (int i = 0; i < HEAD_DIM; i++)
            score += (double)query[i] * k[(size_t)key * HEAD_DIM + i];
        double weight = exp(score / sqrt(HEAD_DIM));
        total += weight;
        for (int i = 0; i < HEAD_DIM; i++)
            out[i] += weight * v[(size_t)key * HEAD_DIM + i];
    }
    for (int i = 0; i < HEAD_DIM; i++)
        out[i] /= total;
}

// The relative error of some rows of each head, the last among them.
static double causal_error(const float *o, const float *q, const float *k, const float *v,
                           int heads, int kv_heads, int length) {
    double difference = 0, size = 0;
    for (int head = 0; head < heads; head++) {
        size_t keys = (size_t)(head / (heads / kv_heads)) * length * HEAD_DIM;
        for (int row = length - 1; row >= 0; row -= length / 16 + 1) {
            size_t start = ((size_t)head * length + row) * HEAD_DIM;
            double right[HEAD_DIM] = {0};
            attend(right, q + start, k + keys, v + keys, row + 1);
            for (int i = 0; i < HEAD_DIM; i++) {
                difference += pow(o[start + i] - right[i], 2);
                size += pow(right[i], 2);
            }
        }
    }
    return sqrt(difference / size);
}
