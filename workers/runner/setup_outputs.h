// The values of a set-up output, as a trial stores them.
#pragma once

#include "core/plan/plan.h"
#include "core/trial/trial.h"

// Adds the output to the trial's "tables". `values` is host memory. If a value is not finite, the
// trial becomes `wrong` and this returns false, since neither JSON nor a header could hold it.
bool setup_output_note(Trial *trial, const char *name, const TensorPlan *plan, const void *values);
