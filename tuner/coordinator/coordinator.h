// Leases the jobs of its runs to workers, commits their results in batches, and only then
// acknowledges them. Nothing here waits for a worker: call coordinator_step when the link is
// readable, and a few times a second besides.
#pragma once

#include "tuner/coordinator/state.h"

// Borrows the link.
Coordinator *coordinator_new(Link *link, FleetRules rules, EventSink *sink, void *context);
void coordinator_free(Coordinator *coordinator); // its runs must have been removed

// The run stays its caller's, who should remove it when it has failed or finished.
void coordinator_add_run(Coordinator *coordinator, CampaignRun *run);
void coordinator_remove_run(Coordinator *coordinator, CampaignRun *run);

void coordinator_step(Coordinator *coordinator);
// The local worker of that process is dead. Returns whether it had sent any result.
bool coordinator_lose_process(Coordinator *coordinator, pid_t process);
