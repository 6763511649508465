#include "tuner/coordinator/coordinator.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/package/file_store.h"
#include "tuner/coordinator/admission.h"
#include "tuner/coordinator/calibration.h"
#include "tuner/coordinator/scheduler.h"
#include "tuner/coordinator/worker_requests.h"

enum { MOST_MESSAGES_A_STEP = 2048, LONGEST_FAULT = 1000 };
static const double LONGEST_LEASING_SECONDS = 0.1;
// In units of the time after which a silent worker is lost.
static const double BARRED_FOR = 2, RETIRED_FOR = 20;

Coordinator *coordinator_new(Link *link, FleetRules rules, EventSink *sink, void *context) {
    Coordinator *coordinator = allocate(1, sizeof *coordinator);
    *coordinator = (Coordinator){link,
                                 rules,
                                 sink,
                                 context,
                                 .counters = json_object(),
                                 .last_step = clock_now(),
                                 .last_schedule = clock_now()};
    for (const char *const *counter =
             NAMES("trials", "commits", "commit_seconds", "workers_joined", "workers_lost",
                   "workers_refused", "leases_requeued", "results_ignored",
                   "configurations_set_aside", "builds_relayed", "pieces_sent");
         *counter; counter++)
        json_object_set_new(coordinator->counters, *counter, json_real(0));
    return coordinator;
}

void coordinator_free(Coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->worker_count; i++)
        remote_worker_free(coordinator->workers[i]);
    free(coordinator->workers);
    free(coordinator->runs);
    json_decref(coordinator->keys);
    json_decref(coordinator->counters);
    free(coordinator);
}

void coordinator_count(Coordinator *coordinator, const char *counter, double amount) {
    json_t *value = json_object_get(coordinator->counters, counter);
    json_real_set(value, json_real_value(value) + amount);
}

void coordinator_tell(Coordinator *coordinator, const RemoteWorker *worker, LogLevel level,
                      const char *event, json_t *fields) {
    json_t *all = json_pack("{ss* ss*}", "worker", worker ? worker->name : NULL, "campaign",
                            worker && worker->run ? worker->run->setup.campaign->name : NULL);
    json_object_update_new(all, fields);
    coordinator->sink(coordinator->context, level, event, all);
}

void coordinator_add_run(Coordinator *coordinator, CampaignRun *run) {
    *APPEND(coordinator->runs, coordinator->run_count) = run;
    coordinator->schedule_is_urgent = coordinator->has_more_to_do = true;
}

void coordinator_remove_run(Coordinator *coordinator, CampaignRun *run) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        if (worker->bound_for && worker->bound_for->run == run)
            worker->bound_for = NULL;
        if (worker->run == run) {
            remote_worker_unassign(worker, false);
            link_send(coordinator->link, &worker->peer, MESSAGE_LEAVE, json_object());
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < coordinator->run_count; i++)
        if (coordinator->runs[i] != run)
            coordinator->runs[kept++] = coordinator->runs[i];
    coordinator->run_count = kept;
    coordinator->schedule_is_urgent = true;
}

bool coordinator_lose_process(Coordinator *coordinator, pid_t process) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        if (worker->process == process && !worker->is_gone) {
            // Seeking a round's culprits can cost many workers, but it comes to an end.
            bool seeks_culprits =
                worker->held && worker->leases[0].tuner && worker->leases[0].tuner->culprits;
            admission_drop(coordinator, worker, "it died");
            return worker->has_answered || seeks_culprits;
        }
    }
    return false;
}

// A result for a lease that the worker does not hold is late or a repeat, and is not stored.
static void take_result(Coordinator *coordinator, RemoteWorker *worker, const json_t *result) {
    json_int_t id = json_integer_at(result, "id");
    Lease lease;
    if (!remote_worker_take_lease(worker, id, &lease)) {
        coordinator_count(coordinator, "results_ignored", 1);
        link_send(coordinator->link, &worker->peer, MESSAGE_ACKNOWLEDGE,
                  json_pack("{s[I] sb}", "ids", id, "stored", false));
        return;
    }
    json_array_append_new(worker->receipts, json_integer(id));
    worker->receipts_run = worker->run;
    AUTO_TRIALS TrialList trials =
        trial_list_from_json(json_object_get(result, "trials"), lease.job.stage != STAGE_CHECK);
    const Trial *first = trial_list_at(&trials, 0);
    json_int_t clock_mhz = first ? json_integer_at(first->details, "sm_mhz") : 0;
    worker->clock_mhz = clock_mhz > 0 ? clock_mhz : worker->clock_mhz;
    if (!lease.tuner) {
        calibration_take_reading(coordinator, worker, &trials);
        job_free(&lease.job);
    } else if (!trial_list_has_trial(&trials)) {
        coordinator_count(coordinator, "leases_requeued", 1);
        device_run_requeue(worker->device_run, lease);
    } else {
        worker->has_answered = true;
        worker->trials += lease.job.stage == STAGE_SEARCH;
        coordinator_count(coordinator, "trials", lease.job.stage == STAGE_SEARCH);
        calibration_overhear(coordinator, worker, &trials);
        device_run_settle(worker->device_run, lease, &trials, worker->name);
    }
}

// A fault of the code ends the campaign. A fault of one machine only keeps that machine from it for
// a while, unless there is no fleet.
static void take_fault(Coordinator *coordinator, RemoteWorker *worker, MessageType type,
                       const json_t *body) {
    Error error;
    error_from_json(body, &error);
    CampaignRun *run = worker->run;
    double lost_after = coordinator->rules.lost_after;
    AUTO_FREE char *message = string_printable(error.message, LONGEST_FAULT);
    coordinator_tell(
        coordinator, worker, LOG_ERROR, type == MESSAGE_RETIRED ? "device_failed" : "worker_fault",
        json_pack("{so ss}", "device", device_to_json(&worker->device), "message", message));
    remote_worker_unassign(worker, false);
    if (type == MESSAGE_RETIRED)
        worker->retired_until = lost_after > 0 ? clock_now() + RETIRED_FOR * lost_after : INFINITY;
    else if (lost_after <= 0 || (error.kind == ERROR_INPUT && !worker->toolchains))
        run_fail(run, &error);
    else
        json_object_set_new(worker->bars, run->setup.campaign->name,
                            json_real(clock_now() + BARRED_FOR * lost_after));
    free(run->last_fault);
    run->last_fault = string_printf("%s: %s", worker->name ? worker->name : worker->host, message);
}

static void take_dependencies(Coordinator *coordinator, RemoteWorker *worker, const json_t *body) {
    Error error;
    if (take_pinned_dependencies(worker, json_object_get(body, "record"), &error))
        return;
    json_auto_t *fault = error_to_json(&error);
    take_fault(coordinator, worker, MESSAGE_FAULT, fault);
    link_send(coordinator->link, &worker->peer, MESSAGE_LEAVE, json_object());
}

static void take_message(Coordinator *coordinator, RemoteWorker *worker, MessageType type,
                         json_t *body) {
    worker->heard = clock_now();
    worker->piece_is_out = false;
    bool is_current = worker->run && json_integer_at(body, "assignment") == worker->assignment;
    if (type == MESSAGE_RESULT) {
        for (size_t i = 0; i < json_array_size(json_object_get(body, "results")); i++)
            take_result(coordinator, worker, json_array_get(json_object_get(body, "results"), i));
    } else if (type == MESSAGE_DEPENDENCIES && is_current && worker->device_run) {
        take_dependencies(coordinator, worker, body);
    } else if (type == MESSAGE_READY && is_current) {
        worker->is_ready = coordinator->schedule_is_urgent = true;
    } else if ((type == MESSAGE_FAULT || type == MESSAGE_RETIRED) && is_current) {
        take_fault(coordinator, worker, type, body);
    } else if (type == MESSAGE_FETCH && worker->run) {
        json_decref(worker->fetch);
        worker->fetch =
            json_pack("{ss sI}", "digest",
                      is_digest(json_text_at(body, "digest")) ? json_text_at(body, "digest") : "",
                      "piece", json_integer_at(body, "piece"));
    } else if (type == MESSAGE_BUILD) {
        relay_build_request(coordinator, worker, body);
    } else if (type == MESSAGE_BUILT) {
        relay_build_result(coordinator, worker, body);
    } else if (type == MESSAGE_DRAINING) {
        worker->is_draining = worker->is_leaving = true;
        worker->bound_for = NULL;
    } else if (type == MESSAGE_GOODBYE) {
        admission_drop(coordinator, worker, NULL);
    }
}

static void receive(Coordinator *coordinator) {
    for (size_t count = 0; count < MOST_MESSAGES_A_STEP; count++) {
        Peer peer;
        MessageType type;
        json_auto_t *body = link_receive(coordinator->link, &peer, &type);
        if (!body)
            return;
        count += json_array_size(json_object_get(body, "results"));
        RemoteWorker *worker = admission_find(coordinator, peer.id);
        if (!worker)
            admission_greet(coordinator, &peer, type, body);
        else if (string_equal(worker->peer.key, peer.key))
            take_message(coordinator, worker, type, body);
    }
    coordinator->has_more_to_do = true;
}

// What arrived before a run's fault is still kept.
static void commit(Coordinator *coordinator, CampaignRun *run) {
    double began = clock_now();
    bool has_rows = json_array_size(run->batch), committed = run_commit(run);
    coordinator_count(coordinator, "commits", has_rows && committed);
    coordinator_count(coordinator, "commit_seconds", has_rows ? clock_now() - began : 0);
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        if (worker->receipts_run != run)
            continue;
        if (committed)
            link_send(coordinator->link, &worker->peer, MESSAGE_ACKNOWLEDGE,
                      json_pack("{sO sb}", "ids", worker->receipts, "stored", true));
        json_array_clear(worker->receipts);
        worker->receipts_run = NULL;
    }
}

static void recall_late_searches(Coordinator *coordinator) {
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        const RemoteWorker *worker = coordinator->workers[i];
        if (worker->held && worker->device_run->wants_recall)
            link_send(coordinator->link, &worker->peer, MESSAGE_RECALL, json_object());
    }
    for (size_t i = 0; i < coordinator->run_count; i++)
        for (size_t j = 0; j < coordinator->runs[i]->device_run_count; j++)
            coordinator->runs[i]->device_runs[j]->wants_recall = false;
}

static bool has_suspect(const DeviceRun *device_run) {
    for (size_t i = 0; i < device_run->waiting_count; i++)
        if (device_run->waiting[i].losses)
            return true;
    return false;
}

// A worker that has never answered may be what is broken, so suspects go to the others. Those get
// nothing else meanwhile, until one of them holds nothing.
static Lease next_lease_for(const Coordinator *coordinator, RemoteWorker *worker) {
    DeviceRun *device_run = worker->device_run;
    if (!device_run || !worker->is_ready || worker->is_leaving || worker->run->failure.kind)
        return (Lease){0};
    Lease reading = calibration_next_lease(coordinator, worker);
    if (reading.job.configs || worker->flag || device_run->has_no_jobs ||
        !remote_worker_has_room(worker))
        return reading;
    bool takes_suspects = worker->has_answered || !device_run->proven;
    if (takes_suspects && worker->held && has_suspect(device_run))
        return (Lease){0};
    return device_run_next_lease(device_run, takes_suspects);
}

// One lease to each worker in turn, so that a small campaign still uses them all. A model may take
// long over thousands of proposals, so the rest wait for the next step.
static void lease_out(Coordinator *coordinator) {
    double until = clock_now() + LONGEST_LEASING_SECONDS;
    AUTO_FREE RemoteWorker **takers = allocate(coordinator->worker_count + 1, sizeof *takers);
    size_t count = 0;
    for (size_t i = 0; i < coordinator->worker_count; i++)
        if (coordinator->workers[i]->device_run)
            takers[count++] = coordinator->workers[i];
    for (size_t fewest = 0; count; fewest++) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            RemoteWorker *worker = takers[i];
            if (worker->held > fewest) { // it waits for the others to catch up
                takers[kept++] = worker;
                continue;
            }
            bool is_late = clock_now() > until;
            coordinator->has_more_to_do |= is_late;
            Lease lease = is_late ? (Lease){0} : next_lease_for(coordinator, worker);
            if (lease.job.configs) {
                remote_worker_lend(worker, lease, ++coordinator->last_lease);
                takers[kept++] = worker;
            } else {
                remote_worker_send_leases(worker, coordinator->link);
            }
        }
        count = kept;
    }
}

void coordinator_step(Coordinator *coordinator) {
    coordinator->has_more_to_do = false;
    receive(coordinator);
    admission_watch(coordinator);
    coordinator->last_step = clock_now();
    for (size_t i = 0; i < coordinator->run_count; i++)
        run_keep_time(coordinator->runs[i]);
    recall_late_searches(coordinator);
    lease_out(coordinator); // so that workers need not wait for the commit
    for (size_t i = 0; i < coordinator->run_count; i++)
        commit(coordinator, coordinator->runs[i]);
    admission_sweep(coordinator);
    calibration_judge(coordinator);
    send_file_pieces(coordinator);
    lease_out(coordinator);
    schedule(coordinator);
}
