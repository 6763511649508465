// A worker process: a supervisor for one device that takes its jobs from a coordinator.
#pragma once

#include "workers/supervisor.h"

// Everything that worker_main needs, as one command-line argument. The caller frees it.
char *worker_argument(const char *endpoint, const char *name, const Device *device,
                      SupervisorLimits limits);
// Works until a signal asks it to stop.
bool worker_main(const char *argument, Error *error);
