#include "search/remaining_gain.h"

// Fitted on recordings; bench/search_sharing.py compares the estimate with the truth.
static const double FORESEEN = 0.39, UNFORESEEN = 1.7, LEAST_SPREAD = 0.001;
static const double LEAST_WEIGHT = 0.0003, MOST_WEIGHT = 0.1;

// Scores have no unit, so the spread of the leaders and the range of all times say what one is
// worth. The model becomes sure too soon. The second term is for what it does not foresee.
double remaining_gain(const Evidence *evidence, double promise) {
    double spread = 1 - evidence->leaders[0] / evidence->leaders[LEADERS - 1] + LEAST_SPREAD,
           range = 1 - evidence->leaders[0] / evidence->slowest;
    return FORESEEN * cbrt(fmin(promise, 1) * spread) * sqrt(range) +
           UNFORESEEN * sqrt(spread) * range / (double)evidence->own.count;
}

double remaining_gain_weight(double gain) {
    return fmax(fmin(gain, MOST_WEIGHT), LEAST_WEIGHT);
}
