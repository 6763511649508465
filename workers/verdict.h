// Turns the tally of one output into errors, or into a `wrong` trial.
#pragma once

#include "workers/backend.h"

// Raises the trial's errors to this output's. Returns false if it made the trial `wrong`.
bool verdict_on_output(const Tensor *tensor, const Extent *shape, const Comparison *comparison,
                       const Tally *tally, const Bits histogram[ROW_ERROR_BINS],
                       double row_tolerance, Trial *trial);
