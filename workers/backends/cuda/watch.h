// Clocks, throttling and other processes on the GPU, through NVML where it is installed.
#pragma once

#include <jansson.h>

void cuda_watch_begin(void);
const char *cuda_watch_end(json_t *details);
