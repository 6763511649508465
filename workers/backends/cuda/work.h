// Running any loader's launches on the GPU's stream, directly or as a graph.
#pragma once

#include "workers/backends/backend.h"

void *cuda_stream(void);
bool cuda_run(Work *work, TimingMode mode, double *ms, Error *error);
void cuda_forget(Work *work);
