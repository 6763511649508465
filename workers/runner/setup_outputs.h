// The values that set-up left in a table, as a trial stores them.
#pragma once

#include "core/plan/plan.h"
#include "core/trial/trial.h"

// Adds the table to the trial's "tables"; `values` is host memory. Makes the trial wrong, and
// returns false, if one is not finite, since neither JSON nor a header could hold it.
bool setup_output_note(Trial *trial, const char *name, const TensorPlan *plan, const void *values);
