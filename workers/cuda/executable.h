// Loading a cubin, checking its launches against the GPU's limits, and running them.
#pragma once

#include "workers/backend.h"

Executable *cuda_bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                      Error *error);
void cuda_unbind(Executable *executable);
bool cuda_run(Executable *executable, TimingMode mode, double *ms, Error *error);
bool cuda_enqueue(void *context, Error *error);
