// Runs a claimed campaign on this machine's devices, to its end or until a signal.
#pragma once

#include "tuner/coordinator/target_tuner.h"
#include "tuner/local/worker_group.h"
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

// Several runs at once. Each has its own workers, whose runners take turns on a device. All must
// have the same limits. Start with a zeroed one.
typedef struct {
    struct Tuning **items;
    size_t count;
    WorkerProcesses processes;
    WorkerGroup **idle; // those that wait for another run
    size_t idle_count;
    int stop_signal; // once it is set, every run ends
} LocalRuns;

// Borrows `asked` until it has ended. A failure to start shows as its end.
void local_runs_start(LocalRuns *runs, const LocalRun *asked);
// Works on all until one ends, and returns that one. `failure` gets ERROR_NONE if it went well.
const LocalRun *local_runs_wait(LocalRuns *runs, Error *failure);
void local_runs_close(LocalRuns *runs); // once all have ended
