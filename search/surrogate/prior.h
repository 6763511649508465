// What one source of hints expects of each candidate: its own score where it measured the
// candidate, and a prediction where it did not.
#pragma once

#include "search/surrogate/candidates.h"
#include "search/surrogate/gaussian.h"
#include "search/surrogate/scores.h"

// A zeroed one is ready to be updated.
typedef struct {
    float *expected; // for each candidate
    size_t filled;
    struct Scored *scored; // the hints learned from, in the order of their points
    size_t scored_count;
    Gaussian gaussian; // opened once a prediction is needed
    float *row_weights, centre;
} Prior;

// Fills `expected` for the whole pool, which must be the same one until the prior is closed.
void prior_update(Prior *prior, Quantity quantity, const Evidence *evidence, const Source *source,
                  const Covariance *covariance, const CandidatePool *pool);
void prior_close(Prior *prior);
