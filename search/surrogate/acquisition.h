// The acquisition function: which candidate to try next, given the predictions.
#pragma once

#include "search/surrogate/compile_cost.h"
#include "search/surrogate/surrogate.h"

// The open candidate with the greatest expected gain in speed, times its chance of meeting the
// budget that is aimed at; among near equals, the one that costs least to compile. NO_POINT if none
// is open. `errors` is NULL while no error has mattered. `promise` gets the candidate's worth.
Point acquire(const Evidence *evidence, const Rows *rows, const CandidatePool *pool,
              const Surrogate *times, const Surrogate *errors, const CompileCosts *costs,
              double *promise);
