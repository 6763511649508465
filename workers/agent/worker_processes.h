// The worker processes of this machine, one for each slot. Whatever one of them leaves behind when
// it dies is killed.
#pragma once

#include <sys/types.h>

#include "workers/agent/worker.h"

// A zeroed one has no slots, and its workers inherit the environment.
typedef struct {
    const char *const *environment; // borrowed
    char **arguments;
    pid_t *processes; // 0 for a slot that is empty
    size_t count;
} WorkerProcesses;

void worker_processes_add(WorkerProcesses *processes, const WorkerSetup *setup);
bool worker_processes_start(WorkerProcesses *processes, size_t slot, Error *error);
// If the slot's worker has just ended, returns the id that it had, and otherwise 0.
pid_t worker_processes_reap(WorkerProcesses *processes, size_t slot, int *status);
void worker_processes_signal(const WorkerProcesses *processes, int signal_number);
void worker_processes_stop(WorkerProcesses *processes); // at once, and frees it
// Ends the processes of these slots, and what they left behind. The others go on.
void worker_processes_stop_some(WorkerProcesses *processes, size_t first, size_t count);
