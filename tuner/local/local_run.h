// Runs a claimed campaign on this machine's devices, to its end or until a signal.
#pragma once

#include "tuner/coordinator/target_tuner.h"
#include "workers/supervisor/supervisor.h"

typedef struct {
    Database *database;
    const Campaign *campaign;
    int64_t epoch;
    const json_t *devices; // from probe_devices
    JobSettings settings;
    SupervisorLimits limits;
    Budget budget;
    int signals; // from signals_open
} LocalRun;

// Sets `stop_signal` to the signal that ended the run early, or to 0.
bool local_run(const LocalRun *asked, int *stop_signal, Error *error);
