// Predicts one quantity for every candidate. The prediction is a linear trend plus a Gaussian
// process for the residual. The trend is over what the hints expect, and over the drawbacks. Its
// slopes are fitted to this search's own results, so a misleading hint loses its weight.
#pragma once

#include "search/surrogate/prior.h"

enum { MOST_ROWS_LEARNED = 516 };

// The trials that a surrogate learns from. Rows are only added. A pending row gets its outcome
// later.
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
    float scores[MOST_ROWS_LEARNED]; // of the rows; predicted for the pending ones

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
