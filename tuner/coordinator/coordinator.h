// Leases the jobs of its runs to workers, commits their results in batches, and only then
// acknowledges them. Nothing here waits for a worker: call coordinator_step when the link is
// readable, and a few times a second besides.
#pragma once

#include "core/base/log.h"
#include "tuner/coordinator/remote_worker.h"

// `tune` leaves all of these zero: it watches its workers itself, and does not calibrate them.
typedef struct {
    double lost_after; // the seconds of silence after which a worker is given up
    double slice;      // the seconds for which a worker stays with a campaign, in fair shares
    double slow_above; // the fraction by which a device may be slower than the fastest of its model
    size_t most_workers;
} FleetRules;

typedef void EventSink(void *context, LogLevel level, const char *event, json_t *fields);

// Its owner may read it, and sets `keys` and `keys_are_new`.
typedef struct {
    Link *link;
    FleetRules rules;
    EventSink *sink; // takes the reference to `fields`
    void *context;
    json_t *keys; // as credentials_worker_keys gives them; may be NULL
    bool keys_are_new;

    RemoteWorker **workers; // by their peers' ids
    size_t worker_count;
    CampaignRun **runs;
    size_t run_count;
    json_t *counters;
    int64_t last_lease;
    double last_step, last_beat, last_schedule;
    bool schedule_is_urgent;
    bool has_more_to_do; // the next step should come at once
} Coordinator;

// Borrows the link.
Coordinator *coordinator_new(Link *link, FleetRules rules, EventSink *sink, void *context);
void coordinator_free(Coordinator *coordinator); // its runs must have been removed

// The run stays its caller's, who should remove it when it has failed or finished.
void coordinator_add_run(Coordinator *coordinator, CampaignRun *run);
void coordinator_remove_run(Coordinator *coordinator, CampaignRun *run);

void coordinator_step(Coordinator *coordinator);
// The local worker of that process is dead. Returns whether it had sent any result.
bool coordinator_lose_process(Coordinator *coordinator, pid_t process);

// For this folder.

void coordinator_count(Coordinator *coordinator, const char *counter, double amount);
// Reports an event, naming the worker and its campaign. `fields` may be NULL.
void coordinator_tell(Coordinator *coordinator, const RemoteWorker *worker, LogLevel level,
                      const char *event, json_t *fields);
