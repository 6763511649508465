// Loading a cubin, checking its launches against the GPU's limits, and queueing them.
#pragma once

#include "workers/backends/backend.h"

void *cuda_bind(const char *binary, const Plan *plan, Phase phase, void *const *tensors,
                Error *error);
void *cuda_bind_beside(void *loaded, const Plan *plan, void *const *tensors, Error *error);
bool cuda_copy_constants(void *executable, Error *error);
bool cuda_enqueue(void *context, Error *error);
void cuda_unbind(void *context);
