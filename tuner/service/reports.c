#include "tuner/service/reports.h"

#include "core/base/clock.h"
#include "core/campaign/ranking.h"
#include "export/formats.h"
#include "tuner/service/coverage.h"

static const double CAMPAIGN_MEMORY_SECONDS = 5, WORKER_MEMORY_SECONDS = 10;

uint64_t run_trials(const CampaignRun *run) {
    uint64_t trials = 0;
    for (size_t i = 0; i < run->device_run_count; i++)
        for (size_t j = 0; j < run->device_runs[i]->tuner_count; j++)
            trials += run->device_runs[i]->tuners[j].measured;
    return trials;
}

double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed) {
    double lately = fmax((double)now - (double)before, 0) / elapsed;
    return rate + (lately - rate) * (rate > 0 ? fmin(elapsed / CAMPAIGN_MEMORY_SECONDS, 1) : 1);
}

static const char *phase_of(const CampaignRun *run, const TargetTuner *tuner) {
    if (tuner->finished)
        return "finished";
    if (run->setup.baseline && !tuner->is_judged)
        return "baseline";
    return tuner->searching || !tuner->target.rows ? "search" : "finals";
}

// 0 if it is not known.
static uint64_t goal_of(const TargetTuner *tuner) {
    uint64_t handed_out = tuner->measured + (tuner->target.rows ? 0 : tuner->in_flight);
    if (tuner->finished || (!tuner->searching && !tuner->required))
        return handed_out;
    return tuner->goal && tuner->goal < handed_out ? handed_out : tuner->goal;
}

static json_t *count_or_null(uint64_t count, bool is_known) {
    return is_known && count <= INT64_MAX ? json_integer((json_int_t)count) : json_null();
}

json_t *report_progress(const CampaignRun *run, double rate) {
    json_t *targets = json_array();
    uint64_t goal = 0;
    size_t workers = 0;
    bool goal_is_known = run->device_run_count;
    double left = INFINITY;
    for (size_t i = 0; i < run->device_run_count; i++) {
        const DeviceRun *device_run = run->device_runs[i];
        workers += device_run->workers;
        left = device_run->budget.deadline - clock_now();
        for (size_t j = 0; j < device_run->tuner_count; j++) {
            const TargetTuner *tuner = &device_run->tuners[j];
            bool is_known = goal_of(tuner) || !tuner->searching;
            goal_is_known &= is_known && !__builtin_add_overflow(goal, goal_of(tuner), &goal);
            json_array_append_new(targets,
                                  json_pack("{sI ss so so sO?}", "id", (json_int_t)tuner->target.id,
                                            "phase", phase_of(run, tuner), "goal",
                                            count_or_null(goal_of(tuner), is_known), "best_ms",
                                            json_number_or_null(tuner->best_ms), "best_config",
                                            tuner->best_config));
        }
    }
    if (goal_is_known && rate > 0)
        left = fmin(left, (double)(goal - run_trials(run)) / rate);
    return json_pack("{so sf sI so sn so}", "goal", count_or_null(goal, goal_is_known), "rate",
                     rate, "workers", (json_int_t)workers, "seconds_left",
                     json_number_or_null(fmax(left, 0)), "waiting_for", "targets", targets);
}

static json_t *list_drift(const CampaignRun *run) {
    json_t *all = json_array(), *row;
    for (size_t i = 0; i < run->device_run_count; i++) {
        for (size_t j = 0; j < run->device_runs[i]->tuner_count; j++) {
            const TargetTuner *tuner = &run->device_runs[i]->tuners[j];
            const Target *target = &tuner->target;
            size_t index;
            json_array_foreach (tuner->drift, index, row) {
                json_t *whole = json_pack("{sO so so}", "shape", target->shape, "device",
                                          json_printable(target->device.name), "driver",
                                          json_printable(target->device.driver));
                json_object_update(whole, row);
                json_array_append_new(all, whole);
            }
        }
    }
    return all;
}

// All its rows are read only if none wins, to say why.
static bool load_leaders(const CampaignRun *run, Target *target, Error *error) {
    const Campaign *campaign = run->setup.campaign;
    json_auto_t *standard = target_default_config(target, campaign->package->spec);
    double max_error = campaign_budget(campaign, target->shape);
    int last_round;
    return measurements_load_leaders(run->setup.database, target, max_error, standard, error) &&
           (ranking_winner(target, max_error) ||
            measurements_load_target(run->setup.database, target, &last_round, error));
}

json_t *report_ending(const CampaignRun *run, Error *error) {
    Results results = {.campaign = *run->setup.campaign}; // borrowed
    bool loaded = measurements_load_targets(run->setup.database, &results, false, error);
    for (size_t i = 0; loaded && i < results.target_count; i++)
        loaded = load_leaders(run, &results.targets[i], error);
    json_t *report = NULL;
    if (loaded) {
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
