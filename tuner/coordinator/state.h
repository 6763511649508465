// What the parts of a coordinator share: its workers, its runs, its counters and its log.
#pragma once

#include "core/base/log.h"
#include "tuner/coordinator/remote_worker.h"

typedef enum {
    COUNTER_TRIALS,
    COUNTER_COMMITS,
    COUNTER_COMMIT_SECONDS, // spent waiting for them
    COUNTER_WORKERS_JOINED,
    COUNTER_WORKERS_LOST,
    COUNTER_WORKERS_REFUSED,
    COUNTER_LEASES_REQUEUED,
    COUNTER_RESULTS_IGNORED,
    COUNTER_CONFIGURATIONS_SET_ASIDE,
    COUNTER_BUILDS_RELAYED,
    COUNTER_PIECES_SENT,
    COUNTER_COUNT,
} Counter;

// `tune` leaves all of these zero: it watches its workers itself, and does not calibrate them.
typedef struct {
    double lost_after; // the seconds of silence after which a worker is given up
    double slice;      // the seconds for which a worker stays with a campaign, in fair shares
    double slow_above; // the fraction by which a device may be slower than the fastest of its
                       // device type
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
    double counters[COUNTER_COUNT];
    double longest_turn; // of its owner's loop, in seconds; the owner sets it
    int64_t last_lease;
    size_t first_served, next_run; // of the workers when leasing, and of the runs when opening
    double last_step, last_beat, last_schedule;
    bool schedule_is_urgent;
    bool has_more_to_do; // the next step should come at once
} Coordinator;

json_t *coordinator_counters_to_json(const Coordinator *coordinator);
// Reports an event, naming the worker and its campaign. `worker` and `fields` may be NULL.
void coordinator_log(Coordinator *coordinator, const RemoteWorker *worker, LogLevel level,
                     const char *event, json_t *fields);
// Returns false if the worker has gone.
bool coordinator_send(const Coordinator *coordinator, const RemoteWorker *worker,
                      const Message *message);
