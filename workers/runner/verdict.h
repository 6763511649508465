// Turns the statistics of one output (its tally) into an error, or into a `wrong` trial. No verdict
// depends on the campaign's error budget, so stored results stay valid when the budget changes.
#pragma once

#include "workers/backends/backend.h"

typedef struct {
    const char *name;
    const Extent *shape;
    Comparison comparison;
    Tally tally;
    Bits histogram[ROW_ERROR_BINS];
    double row_tolerance; // the spec's, or NaN
    bool may_be_uneven;   // the inputs were chosen to be hard, so a few bad rows are no bug
} Finding;

// The position of an element that the comparison numbers so. The caller frees it.
char *comparison_describe_index(const Comparison *comparison, const Extent *shape, Bits index);

// Both return the output's error. It is NaN if the output is too broken to have one.

// Also updates the trial's worst row and element errors.
double verdict_on_output(const Finding *finding, Trial *trial);
// For what a compare program wrote.
double verdict_on_answer(const char *name, double answer, Trial *trial);
