// Compares a candidate's results with the reference's, each as the spec says.
#pragma once

#include "workers/runner/problem.h"

// How to compare a result tensor, which holds `type`, with the current reference's.
Comparison comparison_of(const Problem *problem, size_t index, const void *output,
                         ElementType type);

// A candidate's results, indexed as in the spec, in the types of its plan.
typedef struct {
    const Buffer *after[MOST_TENSORS];
    const Buffer *before[MOST_TENSORS]; // of inout tensors
} Outcome;

// Measures the errors of the results. The trial's errors, and each result's in `errors`,
// keep the worst so far. A bug makes the trial `wrong`. `plan` is the kernel's, and `slack`
// multiplies the outputs' own budgets. Fails only if the device or the compare program does.
bool judge_results(Runner *runner, const Problem *problem, const Plan *plan, const Outcome *outcome,
                   double slack, Trial *trial, double *errors, Error *error);
