#include "tuner/service/reports.h"

#include "core/base/clock.h"
#include "core/campaign/ranking.h"
#include "export/formats.h"
#include "export/table/winner.h"
#include "tuner/local/run_progress.h"
#include "tuner/service/coverage.h"
#include "tuner/sets/shares.h"

static const double WORKER_MEMORY_SECONDS = 10;

static json_t *list_drift(const CampaignRun *run) {
    json_t *all = json_array(), *row;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        for (size_t j = 0; j < device_run->shapes.stored; j++) {
            size_t index;
            json_array_foreach (queued_shape_drift(&device_run->shapes.items[j]), index, row) {
                json_t *whole =
                    json_pack("{sO so so}", "shape", json_array_get(run->setup.campaign->shapes, j),
                              "device", json_printable(device_run->device.name), "driver",
                              json_printable(device_run->device.driver));
                json_object_update(whole, row);
                json_array_append_new(all, whole);
            }
        }
    }
    return all;
}

// Reads all the rows only to explain why there is no winner, or to see that a shortlist is
// complete.
static bool load_leaders(const CampaignRun *run, Database *database, Target *target, Error *error) {
    const Campaign *campaign = run->setup.campaign;
    const DeviceRun *device_run = run_find_device(run, &target->device);
    const QueuedShape *shape =
        device_run ? shape_queue_find(&device_run->shapes, target->id) : NULL;
    if (shape && !shape->tuner && !shape->measured)
        return true;
    json_auto_t *standard = target_default_config(target, campaign->package->spec);
    double max_error = campaign_budget(campaign, target->shape);
    int last_round;
    if (campaign->package->spec->shortlist_count)
        return measurements_load_target(database, target, &last_round, error);
    return measurements_load_leaders(database, target, max_error, standard, error) &&
           (winner_in_campaign(campaign, target) ||
            measurements_load_target(database, target, &last_round, error));
}

json_t *report_ending(const CampaignRun *run, Database *database, const atomic_bool *is_cancelled,
                      json_t **costs, Error *error) {
    Results results = {.campaign = *run->setup.campaign}; // borrowed
    bool loaded = measurements_load_targets(database, &results, false, error);
    for (size_t i = 0; loaded && i < results.target_count; i++)
        loaded = *is_cancelled ? fail(error, ERROR_ENVIRONMENT, "its ending was interrupted")
                               : load_leaders(run, database, &results.targets[i], error);
    json_t *report = NULL;
    if (loaded) {
        if (costs)
            *costs = shape_costs(&results);
        ranking_mark_frontiers(&results);
        json_auto_t *winners = winners_to_json(&results);
        report = json_pack("{sO so so}", "best", json_object_get(winners, "best"), "drift",
                           list_drift(run), "uncovered", coverage_list_gaps(run, &results));
    }
    results.campaign = (Campaign){0};
    results_free(&results);
    return report;
}

static json_t *describe_worker(const Coordinator *coordinator, const RemoteWorker *worker) {
    const char *state = worker->is_draining                     ? "draining"
                        : worker->held || worker->remote_builds ? "working"
                                                                : "idle";
    const json_t *credential = json_object_get(coordinator->keys, worker->peer.key);
    return json_pack("{ss ss sO? so ss ss? sI sf sI sb ss? so so sf}", "name", worker->name, "host",
                     worker->host, "credential", json_object_get(credential, "name"), "device",
                     worker->toolchains ? json_null() : device_to_json(&worker->device), "state",
                     state, "campaign", worker->run ? worker->run->setup.campaign->name : NULL,
                     "trials", (json_int_t)worker->trials, "rate", round(100 * worker->rate) / 100,
                     "builds", (json_int_t)worker->builds, "compile_only",
                     worker->toolchains != NULL, "flag",
                     clock_now() < worker->retired_until ? "failed" : worker->flag, "slowdown",
                     json_number_or_null(round(1e3 * worker->speed_record.slowdown) / 1e3),
                     "clock_mhz", count_or_null((uint64_t)worker->clock_mhz, worker->clock_mhz > 0),
                     "connected_seconds", round(clock_now() - worker->joined));
}

json_t *report_workers(Coordinator *coordinator, double elapsed) {
    json_t *workers = json_array();
    for (size_t i = 0; i < coordinator->worker_count; i++) {
        RemoteWorker *worker = coordinator->workers[i];
        double lately = (double)(worker->trials - worker->trials_published) / elapsed;
        worker->rate += (lately - worker->rate) * fmin(elapsed / WORKER_MEMORY_SECONDS, 1);
        worker->trials_published = worker->trials;
        json_array_append_new(workers, describe_worker(coordinator, worker));
    }
    return workers;
}
