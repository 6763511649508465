#include "tuner/coordinator.h"

#include <stdlib.h>

#include "core/clock.h"

enum { MOST_LOSSES = 3 };
// The search leaves this share of a time budget to the finalists, but no more than this a target.
static const double FINALS_SHARE = 0.3, MOST_FINALS_SECONDS = 10;

typedef struct {
    char name[LONGEST_PEER_NAME];
    Device device;
    size_t slots, held;
    bool holds_suspect, has_answered, gone;
} Worker;

// A lease that was lost with its worker is a suspect. It is leased again alone, so that if it is
// what kills workers, it takes no other lease down with it.
typedef struct {
    Job job;
    Track *track;
    Worker *holder; // NULL while it waits for one
    int losses;
} Lease;

struct Coordinator {
    Database *database;
    Link *link;
    const Campaign *campaign;
    int64_t epoch;
    JobSettings settings;
    Budget budget;
    double started;
    bool recalled;
    Track **tracks;
    size_t track_count, next_track;
    Device *devices; // those that have not retired
    size_t device_count;
    Worker **workers;
    size_t worker_count;
    Lease *leases;
    size_t lease_count;
    int64_t last_lease;
    json_t *batch;    // measurements that are not yet committed
    json_t *receipts; // [worker, lease] to acknowledge once they are
    json_t *notices;
};

Coordinator *coordinator_new(Database *database, Link *link, const Campaign *campaign,
                             int64_t epoch, JobSettings settings, Budget budget) {
    Coordinator *coordinator = allocate(1, sizeof *coordinator);
    *coordinator = (Coordinator){database,
                                 link,
                                 campaign,
                                 epoch,
                                 settings,
                                 budget,
                                 clock_now(),
                                 .batch = json_array(),
                                 .receipts = json_array(),
                                 .notices = json_array()};
    return coordinator;
}

void coordinator_free(Coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->track_count; i++) {
        track_close(coordinator->tracks[i]);
        free(coordinator->tracks[i]);
    }
    for (size_t i = 0; i < coordinator->worker_count; i++)
        free(coordinator->workers[i]);
    for (size_t i = 0; i < coordinator->lease_count; i++)
        job_free(&coordinator->leases[i].job);
    free(coordinator->tracks);
    free(coordinator->devices);
    free(coordinator->workers);
    free(coordinator->leases);
    json_decref(coordinator->batch);
    json_decref(coordinator->receipts);
    json_decref(coordinator->notices);
    free(coordinator);
}

static bool has_model(const Coordinator *coordinator, const Device *device) {
    for (size_t i = 0; i < coordinator->device_count; i++)
        if (device_same_model(&coordinator->devices[i], device))
            return true;
    return false;
}

bool coordinator_add_device(Coordinator *coordinator, const Device *device, Error *error) {
    const Campaign *campaign = coordinator->campaign;
    bool known = has_model(coordinator, device);
    *APPEND(coordinator->devices, coordinator->device_count) = *device;
    uint64_t compiled = known ? 0 : package_compiled_parameters(campaign->package);
    for (size_t i = 0; !known && i < json_array_size(campaign->shapes); i++) {
        Track *track = allocate(1, sizeof *track);
        *APPEND(coordinator->tracks, coordinator->track_count) = track;
        if (!track_open(track, coordinator->database, campaign, json_array_get(campaign->shapes, i),
                        device, coordinator->budget, compiled, error))
            return false;
    }
    return true;
}

bool coordinator_seek_hints(Coordinator *coordinator, Error *error) {
    json_auto_t *known_targets = NULL;
    for (size_t i = 0; i < coordinator->track_count; i++)
        if (!track_seek_hints(coordinator->tracks[i], coordinator->database, &known_targets, error))
            return false;
    return true;
}

static Worker *find_worker(const Coordinator *coordinator, const char *name) {
    for (size_t i = 0; i < coordinator->worker_count; i++)
        if (!coordinator->workers[i]->gone && string_equal(coordinator->workers[i]->name, name))
            return coordinator->workers[i];
    return NULL;
}

static void settle(Coordinator *coordinator, size_t index, const json_t *trials) {
    Lease *lease = &coordinator->leases[index];
    track_absorb(lease->track, &lease->job, trials, coordinator->batch);
    for (size_t i = 0; i < coordinator->track_count; i++)
        track_overhear(coordinator->tracks[i], lease->track, &lease->job, trials);
    job_free(&lease->job);
    memmove(lease, lease + 1, (--coordinator->lease_count - index) * sizeof *lease);
}

static void set_aside(Coordinator *coordinator, size_t index) {
    Trial trial = trial_make();
    trial_fail(&trial, STATUS_CRASH, "its worker died %d times while it held this trial",
               MOST_LOSSES);
    json_auto_t *trials = json_array();
    for (size_t i = 0; i < json_array_size(coordinator->leases[index].job.configs); i++)
        json_array_append_new(trials, trial_to_json(&trial));
    trial_free(&trial);
    settle(coordinator, index, trials);
}

static void dismiss(Coordinator *coordinator, Worker *worker, bool blame_leases) {
    worker->gone = true;
    for (size_t i = coordinator->lease_count; i-- > 0;) {
        Lease *lease = &coordinator->leases[i];
        if (lease->holder != worker)
            continue;
        lease->holder = NULL;
        lease->losses += blame_leases;
        if (lease->losses == MOST_LOSSES)
            set_aside(coordinator, i);
    }
}

bool coordinator_lose_worker(Coordinator *coordinator, const char *name) {
    Worker *worker = find_worker(coordinator, name);
    if (worker)
        dismiss(coordinator, worker, true);
    return worker && worker->has_answered;
}

static void welcome(Coordinator *coordinator, const char *name, const json_t *hello) {
    Worker *worker = allocate(1, sizeof *worker);
    *APPEND(coordinator->workers, coordinator->worker_count) = worker;
    string_copy_into(worker->name, sizeof worker->name, name);
    worker->device = device_from_json(json_object_get(hello, "device"));
    worker->slots = (size_t)json_integer_at(hello, "slots");
    link_send(coordinator->link, name, MESSAGE_CAMPAIGN,
              json_pack("{so so}", "package", package_to_json(coordinator->campaign->package),
                        "settings", job_settings_to_json(&coordinator->settings)));
}

// A result for a lease that the worker does not hold is a repeat, and is only acknowledged.
static void take_result(Coordinator *coordinator, Worker *worker, const json_t *result) {
    json_int_t id = json_integer_at(result, "id");
    json_array_append_new(coordinator->receipts, json_pack("[sI]", worker->name, id));
    for (size_t i = 0; i < coordinator->lease_count; i++) {
        if (coordinator->leases[i].job.id == id && coordinator->leases[i].holder == worker) {
            worker->held--;
            worker->holds_suspect = false;
            worker->has_answered = true;
            settle(coordinator, i, json_object_get(result, "trials"));
            return;
        }
    }
}

static bool retire(Coordinator *coordinator, Worker *worker, const json_t *cause, Error *error) {
    dismiss(coordinator, worker, false);
    for (size_t i = coordinator->device_count; i-- > 0;)
        if (coordinator->devices[i].ordinal == worker->device.ordinal)
            coordinator->devices[i] = coordinator->devices[--coordinator->device_count];
    AUTO_FREE char *notice =
        string_printf("device %d (%s) failed its probe and is retired: %s", worker->device.ordinal,
                      worker->device.name, json_text_at(cause, "message"));
    if (!has_model(coordinator, &worker->device))
        return fail(error, ERROR_ENVIRONMENT, "%s", notice);
    json_array_append_new(coordinator->notices, json_printable(notice));
    return true;
}

static bool receive_all(Coordinator *coordinator, Error *error) {
    char name[LONGEST_PEER_NAME];
    MessageType type;
    for (;;) {
        json_auto_t *body = link_receive(coordinator->link, name, &type);
        if (!body)
            return true;
        Worker *worker = find_worker(coordinator, name);
        if (!worker && type == MESSAGE_HELLO)
            welcome(coordinator, name, body);
        if (worker && type == MESSAGE_RESULT)
            take_result(coordinator, worker, body);
        if (worker && type == MESSAGE_RETIRED && !retire(coordinator, worker, body, error))
            return false;
        if (worker && type == MESSAGE_FAULT) {
            error_from_json(body, error);
            return false;
        }
    }
}

static bool commit(Coordinator *coordinator, Error *error) {
    if (json_array_size(coordinator->batch) &&
        !measurements_commit(coordinator->database, coordinator->campaign->id, coordinator->epoch,
                             coordinator->batch, error))
        return false;
    size_t index;
    json_t *receipt;
    json_array_foreach (coordinator->receipts, index, receipt)
        link_send(coordinator->link, json_string_value(json_array_get(receipt, 0)),
                  MESSAGE_ACKNOWLEDGE, json_pack("{sO}", "id", json_array_get(receipt, 1)));
    json_array_clear(coordinator->batch);
    json_array_clear(coordinator->receipts);
    return true;
}

static void end_search_when_due(Coordinator *coordinator) {
    double deadline = coordinator->budget.deadline;
    double reserve = fmin(FINALS_SHARE * (deadline - coordinator->started),
                          MOST_FINALS_SECONDS * (double)coordinator->track_count);
    for (size_t i = 0; i < coordinator->track_count; i++)
        if (!coordinator->tracks[i]->measured) // then any result at all matters more
            reserve = 0;
    if (!coordinator->recalled && clock_now() < deadline - reserve)
        return;
    for (size_t i = coordinator->lease_count; i-- > 0;)
        if (!coordinator->leases[i].holder && coordinator->leases[i].job.stage == STAGE_SEARCH)
            settle(coordinator, i, NULL);
    if (coordinator->recalled)
        return;
    coordinator->recalled = true;
    for (size_t i = 0; i < coordinator->track_count; i++)
        track_end_search(coordinator->tracks[i]);
    for (size_t i = 0; i < coordinator->worker_count; i++)
        link_send(coordinator->link, coordinator->workers[i]->name, MESSAGE_RECALL, json_object());
}

// Sets `next` to a lease that waits for this worker's model, or to a new one, or to NULL.
static bool find_lease(Coordinator *coordinator, const Worker *worker, Lease **next, Error *error) {
    for (size_t i = 0; i < coordinator->lease_count; i++) {
        *next = &coordinator->leases[i];
        if (!(*next)->holder && device_same_model(&(*next)->track->target.device, &worker->device))
            return true;
    }
    *next = NULL;
    for (size_t tried = 0; tried < coordinator->track_count && !*next; tried++) {
        Track *track = coordinator->tracks[coordinator->next_track++ % coordinator->track_count];
        Job job = {0};
        if (device_same_model(&track->target.device, &worker->device) &&
            !track_next_job(track, coordinator->database, &job, error))
            return false;
        if (job.configs) {
            job.id = ++coordinator->last_lease;
            *next = APPEND(coordinator->leases, coordinator->lease_count);
            **next = (Lease){job, .track = track};
        }
    }
    return true;
}

// One lease to each worker in turn, so that a small campaign still uses them all.
static bool lease_out(Coordinator *coordinator, Error *error) {
    for (bool leased = true; leased;) {
        leased = false;
        for (size_t i = 0; i < coordinator->worker_count; i++) {
            Worker *worker = coordinator->workers[i];
            Lease *lease = NULL;
            if (!worker->gone && !worker->holds_suspect && worker->held < worker->slots &&
                !find_lease(coordinator, worker, &lease, error))
                return false;
            if (!lease || (lease->losses && worker->held))
                continue;
            lease->holder = worker;
            worker->held++;
            worker->holds_suspect = lease->losses;
            link_send(coordinator->link, worker->name, MESSAGE_LEASE, job_to_json(&lease->job));
            leased = true;
        }
    }
    return true;
}

bool coordinator_step(Coordinator *coordinator, Error *error) {
    bool healthy = receive_all(coordinator, error);
    end_search_when_due(coordinator);
    // What arrived before a fault is still kept.
    return commit(coordinator, error) && healthy && lease_out(coordinator, error);
}

bool coordinator_is_finished(const Coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->track_count; i++)
        if (!coordinator->tracks[i]->finished)
            return false;
    return true;
}

Track *const *coordinator_tracks(const Coordinator *coordinator, size_t *count) {
    *count = coordinator->track_count;
    return coordinator->tracks;
}

char *coordinator_take_notice(Coordinator *coordinator) {
    const char *first = json_string_value(json_array_get(coordinator->notices, 0));
    char *notice = first ? string_copy(first) : NULL;
    json_array_remove(coordinator->notices, 0);
    return notice;
}
