// Clocks, throttling, energy and other processes on the GPU, through NVML where it is installed.
#pragma once

#include "workers/backends/backend.h"

void cuda_watch_begin(void);
Disturbance cuda_watch_end(json_t *details);
bool cuda_read_energy(double *joules, Error *error);
