// What a coordinator of the fleet reads and writes, besides measurements. A write that takes a
// Claim fails if the campaign has another epoch.
#pragma once

#include "db/database.h"

typedef struct {
    int64_t campaign, epoch;
} Claim;

// From now on commits are durable, and the server ends this connection, and so frees its locks, if
// it stays silent for that long.
bool fleet_open_session(Database *database, double silence_seconds, Error *error);

// The queued and running submissions, the most urgent first: [{"id", "name", "epoch", "state",
// "orders", "spent", "had_first_pass", "seconds_left" (to the deadline, or null)}].
json_t *fleet_list_active(Database *database, Error *error);
// Needs the name's lock. Raises the claim's epoch and marks the campaign as running, unless the
// epoch has moved on since it was listed: then `taken` is false.
bool fleet_claim(Database *database, Claim *claim, const char *coordinator, bool *taken,
                 Error *error);

// `changes` has "state", "spent" and "progress"; to end the campaign, also "exit_status", "message"
// and "report". Takes the reference.
bool fleet_update(Database *database, Claim claim, json_t *changes, Error *error);

// The campaigns that were submitted with this set's id: [{"id", "age" in seconds,
// "is_in_first_pass", "first_pass_spent", "costs"}]. The costs are null unless asked for and known.
json_t *fleet_list_set(Database *database, const char *set, bool with_costs, Error *error);
// Queues the campaign again under a new epoch. `ending` is the changes that would have ended it,
// and its reference is taken.
bool fleet_end_first_pass(Database *database, Claim claim, json_t *ending, json_t *costs,
                          Error *error);
json_t *fleet_first_ending(Database *database, int64_t campaign, Error *error); // as stored there

bool fleet_store_drift(Database *database, Claim claim, int64_t target, json_t *drift,
                       Error *error);
json_t *fleet_load_drift(Database *database, int64_t target, Error *error); // JSON's null if none

// Takes the reference to `workers`. NULL there removes the coordinator's row.
bool fleet_publish(Database *database, const char *coordinator, json_t *workers, json_t *counters,
                   json_t *waits, Error *error);
