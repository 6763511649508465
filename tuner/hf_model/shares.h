// How a model's time budget is divided: by what each shape costs the model, as measured so far.
#pragma once

#include "tuner/hf_model/workload.h"

// The milliseconds that the target takes in the whole workload, at its best. NaN if none is known.
double part_cost(const Part *part, const Target *target);
// One share for each of the part's shapes. Those of all parts add up to 1. The caller frees them.
double *workload_shares(const Workload *workload, const Part *part);
