// Reads a model and the kernels on offer, and gathers the shapes of all its passes' plans.
#pragma once

#include "tuner/hf_model/workload.h"

// Free the workload whether or not this succeeds.
bool workload_derive(Workload *workload, const WorkloadOptions *options, Error *error);
