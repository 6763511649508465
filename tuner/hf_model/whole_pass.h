// Times the model's passes as `tiletune.patch` runs them, on the winners of its campaigns.
#pragma once

#include "tuner/hf_model/workload.h"

// Gives "measured_ms" to those of `passes`, from choose_plans, that are on this machine's first
// device. `database` is as in ClientOptions.
bool measure_whole_passes(const Workload *workload, json_t *passes, const char *name,
                          const char *database, Error *error);
