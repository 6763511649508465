// Decides which worker processes `worker` runs on this machine: one for each device, a number of
// replay workers, or one that only compiles.
#pragma once

#include "workers/agent/worker_processes.h"

// With none of the first three, every GPU is used, or the CPU if there is no GPU.
typedef struct {
    const json_t *devices; // texts: a GPU's number or UUID, or "cpu"; may be NULL
    int64_t replay_workers;
    bool compile_only;
    const char *name;        // starts the workers' names; NULL: the host's name
    SupervisorLimits limits; // zero where the default is wanted
} SlotOptions;

// `common` has what the workers share. Adds the name of each to `names`.
bool worker_slots_add_all(const SlotOptions *options, WorkerSetup common,
                          WorkerProcesses *processes, json_t *names, Error *error);
