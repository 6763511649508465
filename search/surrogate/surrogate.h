// A belief about one quantity at every candidate: a linear trend in what the hints expect and in
// oddness, plus a Gaussian process for the rest. The trend's slopes are learned from the search's
// own results, which is how a misleading hint loses its say.
#pragma once

#include "search/surrogate/prior.h"

enum { MOST_ROWS_LEARNED = 516 };

// The trials that a model learns from. Rows are only added, and a pending one gets its outcome.
typedef struct {
    size_t count, capacity;
    size_t candidates[MOST_ROWS_LEARNED];
    Observation items[MOST_ROWS_LEARNED];
    bool pending[MOST_ROWS_LEARNED];
} Rows;

// A zeroed one can be closed.
typedef struct {
    Quantity quantity;
    float *mean, *deviation;         // for each candidate, after an update
    float scores[MOST_ROWS_LEARNED]; // of the rows; what is believed of the pending ones

    Gaussian gaussian;
    Prior priors[MOST_HINT_SOURCES];
    Lanes *whitened; // for each block of candidates, one Lanes a row
    Lanes *explained;
    size_t projected_candidates, projected_rows;
} Surrogate;

// Learns from the rows which parameters matter. Later calls must pass the same rows and pool, which
// may have grown.
void surrogate_open(Surrogate *surrogate, Quantity quantity, const Evidence *evidence,
                    const Rows *rows, const CandidatePool *pool);
void surrogate_update(Surrogate *surrogate, const Evidence *evidence, const Rows *rows,
                      const CandidatePool *pool);
void surrogate_close(Surrogate *surrogate);
