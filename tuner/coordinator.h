// Leases one campaign's jobs to workers, commits their results in batches, and only then
// acknowledges them. Nothing here waits for a worker: call coordinator_step when the link is
// readable, and a few times a second besides.
#pragma once

#include "tuner/track.h"
#include "workers/link.h"

typedef struct Coordinator Coordinator;

// Borrows all three. The campaign must be claimed, with this epoch.
Coordinator *coordinator_new(Database *database, Link *link, const Campaign *campaign,
                             int64_t epoch, JobSettings settings, Budget budget);
void coordinator_free(Coordinator *coordinator);

// Tunes every shape on this device's model, unless it does already.
bool coordinator_add_device(Coordinator *coordinator, const Device *device, Error *error);
// Lets the searches learn from other targets. Call it once, after the devices and before a step.
bool coordinator_seek_hints(Coordinator *coordinator, Error *error);
// Fails if a worker reports that no job can succeed, or a model's last device has retired.
bool coordinator_step(Coordinator *coordinator, Error *error);
bool coordinator_is_finished(const Coordinator *coordinator);
// The worker is dead, and its leases go to another. Returns whether it had sent any result.
bool coordinator_lose_worker(Coordinator *coordinator, const char *name);

Track *const *coordinator_tracks(const Coordinator *coordinator, size_t *count);
// What the user should be told, one message a call, or NULL. The caller frees it.
char *coordinator_take_notice(Coordinator *coordinator);
