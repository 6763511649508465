#include "tuner/coordinator/run.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/parcel.h"

enum { MOST_LOSSES = 3 };
// The search leaves this share of a time budget to the finalists, but no more than this a target.
// They may overrun a time budget but not a deadline, so before a deadline they get more.
static const double FINALS_SHARE = 0.3, MOST_FINALS_SECONDS = 10,
                    MOST_FINALS_SECONDS_BY_DEADLINE = 60;
static const double SECONDS_A_FINALIST = 1.5; // its checks and bursts, on a GPU at its power cap

static double seconds_ordered(const CampaignRun *run) {
    return run->setup.orders ? run->setup.orders->seconds : INFINITY;
}

CampaignRun *run_new(RunSetup setup) {
    const Package *package = setup.campaign->package;
    CampaignRun *run = allocate(1, sizeof *run);
    *run = (CampaignRun){setup,
                         json_pack("{ss so}", "name", setup.campaign->name, "settings",
                                   job_settings_to_json(&setup.settings)),
                         .compiled = package_compiled_parameters(package),
                         .batch = json_array(),
                         .spent = setup.spent,
                         .allowance = setup.budget.deadline - clock_now(),
                         .last_tick = clock_now()};
    if (!setup.orders) {
        json_object_set_new(run->briefing, "package", package_to_json(package));
        return run;
    }
    json_t *parcel = parcel_pack(package, NULL);
    run->files = parcel_files(parcel, &run->failure);
    json_object_update_new(run->briefing,
                           json_pack("{so sf}", "parcel", parcel, "pace", setup.orders->pace));
    return run;
}

static void model_free(Model *model) {
    for (size_t i = 0; i < model->track_count; i++)
        track_close(&model->tracks[i]);
    for (size_t i = 0; i < model->waiting_count; i++)
        job_free(&model->waiting[i].job);
    job_free(&model->yardstick);
    free(model->tracks);
    free(model->waiting);
    free(model);
}

void run_free(CampaignRun *run) {
    if (!run)
        return;
    for (size_t i = 0; i < run->model_count; i++)
        model_free(run->models[i]);
    free(run->models);
    json_decref(run->briefing);
    json_decref(run->files);
    json_decref(run->batch);
    free(run->last_fault);
    free(run);
}

static Claim run_claim(const CampaignRun *run) {
    return (Claim){run->setup.campaign->id, run->setup.epoch};
}

bool run_fail(CampaignRun *run, const Error *error) {
    if (!run->failure.kind)
        run->failure = *error;
    return false;
}

bool campaign_suits(const Campaign *campaign, const Orders *orders, const Device *device) {
    const Spec *spec = campaign->package->spec;
    Error unfit;
    return orders_allow_device(orders, device) && spec_variant(spec, device, &unfit);
}

Model *run_find_model(const CampaignRun *run, const Device *device) {
    for (size_t i = 0; i < run->model_count; i++)
        if (device_same_model(&run->models[i]->device, device))
            return run->models[i];
    return NULL;
}

static double time_budget_ends(const CampaignRun *run) {
    return clock_now() + seconds_ordered(run) - run->spent;
}

bool run_has_time_for_more(const CampaignRun *run) {
    return clock_now() < fmin(run->setup.budget.deadline, time_budget_ends(run));
}

static bool open_track(Model *model, json_t *shape, Error *error) {
    const RunSetup *setup = &model->run->setup;
    json_auto_t *required =
        setup->baseline ? baseline_required(setup->baseline, setup->campaign, shape, &model->device)
                        : json_incref(json_object_get(setup->budget.required, model->device.name));
    if (setup->budget.required && !required)
        required = json_array();
    Track *track = &model->tracks[model->track_count++];
    return track_open(track, setup->database, setup->campaign, setup->epoch, shape, &model->device,
                      &model->budget, required, model->run->compiled, error) &&
           (!setup->baseline ||
            baseline_begin(track, setup->database, run_claim(model->run), error));
}

static double finals_seconds_by_deadline(const CampaignRun *run, const Model *model) {
    double most = run->setup.orders ? MOST_FINALS_SECONDS_BY_DEADLINE : MOST_FINALS_SECONDS;
    return fmin(FINALS_SHARE * run->allowance, most * (double)model->track_count);
}

// Shares are for many shapes in little time, which full final rounds would overrun many times.
static void share_out_finalists(Model *model) {
    const double *shares = model->budget.shares;
    double all = 0, seconds = finals_seconds_by_deadline(model->run, model);
    for (size_t i = 0; i < model->track_count; i++)
        all += shares[i];
    for (size_t i = 0; i < model->track_count; i++)
        model->tracks[i].most_finalists =
            (size_t)ceil(seconds * shares[i] / all / SECONDS_A_FINALIST);
}

Model *run_add_model(CampaignRun *run, const Device *device) {
    const json_t *shapes = run->setup.campaign->shapes;
    Model *model = *APPEND(run->models, run->model_count) = allocate(1, sizeof *model);
    *model = (Model){run, *device, run->setup.budget,
                     allocate(json_array_size(shapes), sizeof(Track)), .last_present = clock_now()};
    model->budget.deadline = fmin(model->budget.deadline, time_budget_ends(run));
    Error error;
    for (size_t i = 0; i < json_array_size(shapes); i++) {
        if (!open_track(model, json_array_get(shapes, i), &error)) {
            run_fail(run, &error);
            return NULL;
        }
    }
    if (model->budget.shares && !model->budget.frontier)
        share_out_finalists(model);
    return model;
}

bool run_seek_hints(CampaignRun *run, size_t first) {
    json_auto_t *known_targets = NULL;
    Error error;
    for (size_t i = first; i < run->model_count; i++)
        for (size_t j = 0; j < run->models[i]->track_count; j++)
            if (!track_seek_hints(&run->models[i]->tracks[j], run->setup.database, &known_targets,
                                  &error))
                return run_fail(run, &error);
    return true;
}

static Lease take_waiting(Model *model, size_t index) {
    Lease lease = model->waiting[index];
    memmove(&model->waiting[index], &model->waiting[index + 1],
            (--model->waiting_count - index) * sizeof lease);
    return lease;
}

static bool next_job_of(CampaignRun *run, Track *track, Job *job, Error *error) {
    const RunSetup *setup = &run->setup;
    if (!track_next_job(track, setup->database, job, error))
        return false;
    while (!job->configs && track->finished && setup->baseline && !track->is_judged)
        if (!baseline_judge(setup->baseline, track, setup->database, run_claim(run), error) ||
            !track_next_job(track, setup->database, job, error))
            return false;
    return true;
}

// Tracks take turns, or with shares the one that is furthest behind its own comes first.
static size_t choose_track(const Model *model, const bool *asked) {
    const double *shares = model->budget.shares;
    size_t chosen = model->next_track % model->track_count;
    for (size_t i = 0; shares && i < model->track_count; i++)
        if (!asked[i] && (asked[chosen] || track_effort(&model->tracks[i]) * shares[chosen] <
                                               track_effort(&model->tracks[chosen]) * shares[i]))
            chosen = i;
    return chosen;
}

Lease model_next_lease(Model *model, bool suspects_too) {
    for (size_t i = 0; suspects_too && i < model->waiting_count; i++)
        if (model->waiting[i].losses)
            return take_waiting(model, i);
    for (size_t i = 0; i < model->waiting_count; i++)
        if (!model->waiting[i].losses)
            return take_waiting(model, i);
    AUTO_FREE bool *asked = allocate(model->track_count, sizeof *asked);
    bool neediest_waits = false; // for its results, and the other searches must not pull ahead
    for (size_t tried = 0;
         !model->is_dry && !model->run->failure.kind && tried < model->track_count; tried++) {
        size_t chosen = choose_track(model, asked);
        Lease lease = {.track = &model->tracks[chosen]};
        asked[chosen] = true;
        if (neediest_waits && lease.track->searching)
            continue;
        // With nothing in flight, a track may turn to the database to plan its finals.
        if (!lease.track->in_flight && !lease.track->finished && json_array_size(model->run->batch))
            return (Lease){0};
        model->next_track++;
        Error error;
        if (!next_job_of(model->run, lease.track, &lease.job, &error))
            run_fail(model->run, &error);
        if (lease.job.configs)
            return lease;
        neediest_waits |= model->budget.shares && lease.track->searching;
    }
    model->is_dry = !model->waiting_count;
    return (Lease){0};
}

void model_settle(Model *model, Lease lease, const json_t *trials, const char *worker) {
    CampaignRun *run = model->run;
    size_t first = json_array_size(run->batch);
    track_absorb(lease.track, &lease.job, trials, run->batch);
    measurements_credit(run->batch, first, worker);
    for (size_t i = 0; i < run->model_count; i++)
        for (size_t j = 0; j < run->models[i]->track_count; j++)
            track_overhear(&run->models[i]->tracks[j], lease.track, &lease.job, trials);
    job_free(&lease.job);
    model->is_dry = false;
}

static bool is_too_late(const Lease *lease) {
    const Track *track = lease->track;
    return track->out_of_time &&
           job_is_optional(&lease->job, track->space.spec, &track->target.device);
}

void model_requeue(Model *model, Lease lease) {
    if (is_too_late(&lease))
        model_settle(model, lease, NULL, NULL);
    else
        *APPEND(model->waiting, model->waiting_count) = lease;
    model->is_dry = false;
}

bool model_lose_lease(Model *model, Lease lease) {
    if (++lease.losses < MOST_LOSSES) {
        model_requeue(model, lease);
        return false;
    }
    Trial trial = trial_make();
    trial_fail(&trial, STATUS_CRASH, "its worker died %d times while it held this trial",
               MOST_LOSSES);
    trial_note(&trial, "killed", json_true());
    json_auto_t *trials = json_array();
    for (size_t i = 0; i < json_array_size(lease.job.configs); i++)
        json_array_append_new(trials, trial_to_json(&trial));
    trial_free(&trial);
    model_settle(model, lease, trials, NULL);
    return true;
}

bool run_commit(CampaignRun *run) {
    Error error;
    bool committed = !json_array_size(run->batch) ||
                     measurements_commit(run->setup.database, run->setup.campaign->id,
                                         run->setup.epoch, run->batch, &error) ||
                     run_fail(run, &error);
    json_array_clear(run->batch);
    return committed;
}

static void end_search(Model *model, Track *track) {
    track_run_out_of_time(track);
    model->wants_recall = true;
    model->is_dry = false;
    for (size_t i = model->waiting_count; i-- > 0;)
        if (is_too_late(&model->waiting[i]))
            model_settle(model, take_waiting(model, i), NULL, NULL);
}

// When the searches end. `reserve` is 0 for one that has no result yet, to which any matters more.
static double searches_end(const CampaignRun *run, const Model *model, double reserve) {
    double targets = (double)model->track_count;
    return fmin(run->setup.budget.deadline - reserve * finals_seconds_by_deadline(run, model),
                time_budget_ends(run) - reserve * fmin(FINALS_SHARE * seconds_ordered(run),
                                                       MOST_FINALS_SECONDS * targets));
}

void run_keep_time(CampaignRun *run) {
    double now = clock_now();
    run->spent += run->holds_workers ? now - run->last_tick : 0;
    run->last_tick = now;
    for (size_t i = 0; i < run->model_count; i++) {
        Model *model = run->models[i];
        model->budget.deadline = searches_end(run, model, 0);
        double early = searches_end(run, model, 1);
        for (size_t j = 0; now >= early && j < model->track_count; j++) {
            Track *track = &model->tracks[j];
            if (!track->out_of_time && (track->measured || now >= model->budget.deadline))
                end_search(model, track);
        }
    }
}

size_t model_set_aside(Model *model, const char *worker, const char *reason, double seconds) {
    CampaignRun *run = model->run;
    size_t count = 0;
    for (size_t i = 0; !run->failure.kind && i < model->track_count; i++) {
        Track *track = &model->tracks[i];
        Error error;
        json_auto_t *moved =
            measurements_set_aside(run->setup.database, run->setup.campaign->id, run->setup.epoch,
                                   &(Doubt){track->target.id, worker, reason, seconds}, &error);
        if (!moved)
            run_fail(run, &error);
        if (!json_array_size(moved))
            continue;
        track_doubt_finals(track);
        model->is_dry = false;
        count += json_array_size(moved);
        if (run->setup.baseline && track->required) { // its verdict may rest on those times
            track->is_judged = false;
            json_array_clear(track->drift);
        }
        size_t index;
        json_t *row;
        json_array_foreach (moved, index, row)
            if (string_equal(json_text_at(row, "stage"), stage_names[STAGE_SEARCH]))
                model_requeue(model,
                              (Lease){track_take_back(track, json_object_get(row, "config"),
                                                      json_is_true(json_object_get(row, "failed"))),
                                      .track = track});
    }
    return count;
}

bool model_is_finished(const Model *model) {
    for (size_t i = 0; i < model->track_count; i++)
        if (!model->tracks[i].finished)
            return false;
    return !model->readings_out;
}
