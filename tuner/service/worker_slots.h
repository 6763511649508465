// What `worker` finds to do on this machine: a post for each device, replay worker or compile-only
// worker that its options ask for.
#pragma once

#include "tuner/cli/arguments.h"
#include "workers/agent/worker_processes.h"

// `common` has all that the posts share. Adds the name of each to `names`.
bool worker_slots_add_all(const Arguments *arguments, WorkerSetup common,
                          WorkerProcesses *processes, json_t *names, Error *error);
