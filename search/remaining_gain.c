#include "search/remaining_gain.h"

// Fitted on recordings; bench/search_sharing.py compares the estimate with the truth.
static const double SCALE = 0.52, PROMISE_POWER = 0.25, LEAST_SPREAD = 0.001;
static const double LEAST_WEIGHT = 0.002, MOST_WEIGHT = 0.1;

// Scores are ranks. How far apart the leaders are says what a rank is worth in time.
double remaining_gain(const Evidence *evidence, double promise) {
    double spread = 1 - evidence->leaders[0] / evidence->leaders[LEADERS - 1];
    return SCALE * pow(fmin(promise, 1), PROMISE_POWER) * sqrt(spread + LEAST_SPREAD);
}

double remaining_gain_weight(double gain) {
    return fmax(fmin(gain, MOST_WEIGHT), LEAST_WEIGHT);
}
