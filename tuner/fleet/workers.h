// `worker`: runs this machine's worker processes for a fleet, and restarts those that die.
#pragma once

#include "tuner/fleet/worker_slots.h"
#include "workers/sandbox/confinement.h"

typedef struct {
    WorkerSetup setup; // what all the workers share
    SlotOptions slots;
    ConfinementRequest confinement;
} WorkerRequest;

// Returns when all have ended. SIGTERM lets them finish their jobs first.
bool workers_run(const WorkerRequest *request, Error *error);
