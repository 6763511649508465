// This machine's workers for one campaign at a time: one for each device, with their coordinator.
#pragma once

#include "core/base/home.h"
#include "tuner/coordinator/coordinator.h"
#include "workers/agent/worker_processes.h"

typedef struct {
    Coordinator *coordinator;
    WorkerProcesses *processes; // borrowed
    size_t first_slot;          // of those
    const BackendTraits *traits;
    json_t *devices;
    Scratch scratch;
    Link link;
    int *fruitless_starts; // for each worker: starts in a row that gave no result
    EventSink *sink;       // of its current campaign, or NULL while it has none
    void *context;
} WorkerGroup;

// The workers start at the first worker_group_keep_running.
WorkerGroup *worker_group_open(WorkerProcesses *processes, const BackendTraits *traits,
                               const json_t *devices, SupervisorLimits limits, Error *error);
void worker_group_close(WorkerGroup *group); // its coordinator must have no run
// Starts the workers, and restarts those that die, unless one keeps dying without doing any work.
bool worker_group_keep_running(WorkerGroup *group, Error *error);
