// The values that set-up left in a table, as a trial stores them.
#pragma once

#include "core/plan.h"
#include "core/trial.h"

// Adds the table to the trial's "tables"; `values` is host memory. Makes the trial wrong, and
// returns false, if one is not finite, since neither JSON nor a header could hold it.
bool table_note(Trial *trial, const char *name, const TensorPlan *plan, const void *values);
