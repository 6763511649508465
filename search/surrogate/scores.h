// Results as the scores that a surrogate learns, for time and for error. Lower is better in both.
#pragma once

#include "search/evidence.h"

typedef enum { QUANTITY_TIME, QUANTITY_ERROR, QUANTITIES } Quantity;

// A time's score depends mostly on its rank, so that a few very slow configurations do not hide the
// differences among fast ones; the scores are standardised, and failures tie for last. An error's
// score is its logarithm, and a failure has the mean of the others.
void scores_make(Quantity quantity, const Evidence *evidence, const Observation *items,
                 size_t count, float *scores);
double score_of_error(const Evidence *evidence, double error);

// Chooses at most `most` results to learn from, and returns how many. Half are the best, and the
// rest are spread over the others. They keep their order.
size_t sample_results(const Evidence *evidence, const Source *source, size_t most, size_t *indices);

double normal_below(double z);
// The expected amount by which a normal variable falls below `bar`.
double expected_gain(double mean, double deviation, double bar);
