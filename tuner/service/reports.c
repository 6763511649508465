#include "tuner/service/reports.h"

#include "core/clock.h"
#include "export/formats.h"
#include "export/ranking.h"
#include "tuner/service/coverage.h"

static const double CAMPAIGN_MEMORY_SECONDS = 5, WORKER_MEMORY_SECONDS = 10;

uint64_t run_trials(const CampaignRun *run) {
    uint64_t trials = 0;
    for (size_t i = 0; i < run->model_count; i++)
        for (size_t j = 0; j < run->models[i]->track_count; j++)
            trials += run->models[i]->tracks[j].measured;
    return trials;
}

double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed) {
    double lately = fmax((double)now - (double)before, 0) / elapsed;
    return rate + (lately - rate) * (rate > 0 ? fmin(elapsed / CAMPAIGN_MEMORY_SECONDS, 1) : 1);
}

static const char *phase_of(const CampaignRun *run, const Track *track) {
    if (track->finished)
        return "finished";
    if (run->setup.baseline && !track->is_judged)
        return "baseline";
    return track->searching || !track->target.rows ? "search" : "finals";
}

// 0 if it is not known.
static uint64_t goal_of(const Track *track) {
    uint64_t handed_out = track->measured + (track->target.rows ? 0 : track->in_flight);
    if (track->finished || (!track->searching && !track->required))
        return handed_out;
    return track->goal && track->goal < handed_out ? handed_out : track->goal;
}

static json_t *count_or_null(uint64_t count, bool is_known) {
    return is_known && count <= INT64_MAX ? json_integer((json_int_t)count) : json_null();
}

json_t *report_progress(const CampaignRun *run, double rate) {
    json_t *targets = json_array();
    uint64_t goal = 0;
    size_t workers = 0;
    bool goal_is_known = run->model_count;
    double left = INFINITY;
    for (size_t i = 0; i < run->model_count; i++) {
        const Model *model = run->models[i];
        workers += model->members;
        left = model->budget.deadline - clock_now();
        for (size_t j = 0; j < model->track_count; j++) {
            const Track *track = &model->tracks[j];
            bool is_known = goal_of(track) || !track->searching;
            goal_is_known &= is_known && !__builtin_add_overflow(goal, goal_of(track), &goal);
            json_array_append_new(targets,
                                  json_pack("{sI ss so so sO?}", "id", (json_int_t)track->target.id,
                                            "phase", phase_of(run, track), "goal",
                                            count_or_null(goal_of(track), is_known), "best_ms",
                                            json_number_or_null(track->best_ms), "best_config",
                                            track->best_config));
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
    for (size_t i = 0; i < run->model_count; i++) {
        for (size_t j = 0; j < run->models[i]->track_count; j++) {
            const Track *track = &run->models[i]->tracks[j];
            const Target *target = &track->target;
            size_t index;
            json_array_foreach (track->drift, index, row) {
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

static json_t *describe_worker(const Coordinator *coordinator, const Member *member) {
    const char *state = member->is_draining               ? "draining"
                        : member->held || member->errands ? "working"
                                                          : "idle";
    const json_t *credential = json_object_get(coordinator->keys, member->peer.key);
    return json_pack("{ss ss sO? so ss ss? sI sf sI sb ss? so so sf}", "name", member->name, "host",
                     member->host, "credential", json_object_get(credential, "name"), "device",
                     member->toolchains ? json_null() : device_to_json(&member->device), "state",
                     state, "campaign", member->run ? member->run->setup.campaign->name : NULL,
                     "trials", (json_int_t)member->trials, "rate", round(100 * member->rate) / 100,
                     "builds", (json_int_t)member->builds, "compile_only",
                     member->toolchains != NULL, "flag",
                     clock_now() < member->retired_until ? "failed" : member->flag, "slowdown",
                     json_number_or_null(round(1e3 * member->standing.slowdown) / 1e3), "clock_mhz",
                     count_or_null((uint64_t)member->clock_mhz, member->clock_mhz > 0),
                     "connected_seconds", round(clock_now() - member->joined));
}

json_t *report_workers(Coordinator *coordinator, double elapsed) {
    json_t *workers = json_array();
    for (size_t i = 0; i < coordinator->member_count; i++) {
        Member *member = coordinator->members[i];
        double lately = (double)(member->trials - member->trials_published) / elapsed;
        member->rate += (lately - member->rate) * fmin(elapsed / WORKER_MEMORY_SECONDS, 1);
        member->trials_published = member->trials;
        json_array_append_new(workers, describe_worker(coordinator, member));
    }
    return workers;
}
