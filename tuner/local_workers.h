// One worker process for each device of this machine, started again if it dies.
#pragma once

#include "tuner/coordinator.h"
#include "workers/supervisor.h"

typedef struct LocalWorkers LocalWorkers;

// `devices` is an array from probe_devices. The workers start at the first local_workers_tend.
LocalWorkers *local_workers_new(const char *endpoint, const json_t *devices,
                                SupervisorLimits limits);
// Fails if a worker keeps dying without doing any work.
bool local_workers_tend(LocalWorkers *workers, Coordinator *coordinator, Error *error);
void local_workers_stop(LocalWorkers *workers); // and frees them
