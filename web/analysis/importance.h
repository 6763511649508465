// How much each parameter matters to a response: the permutation importance of a random forest.
//
// Each tree is fitted to a bootstrap sample. On the trials that it has not seen, one parameter's
// value at a time is taken from another trial, and the rise in its squared error is noted. Where
// parameters are sampled independently, that is in proportion to the total Sobol index, so a
// parameter that matters only together with another counts in full.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t count, parameter_count;
    const uint32_t *positions; // for each trial, the position of each parameter's value
    const double *responses;
} Observations;

// Fills `shares`, one for each parameter, which sum to 1 unless all are 0. Returns the share of the
// variance that the forest explains on unseen trials, or NaN if there is none to explain. The same
// observations give the same answer.
double importance_estimate(const Observations *observations, double *shares);
