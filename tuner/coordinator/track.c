#include "tuner/coordinator/track.h"

#include <stdlib.h>

#include "core/accuracy.h"
#include "core/clock.h"
#include "core/space_count.h"
#include "db/campaigns.h"
#include "db/priors.h"
#include "tuner/coordinator/finalists.h"

enum {
    // A space that takes longer to count is searched without knowing its size.
    COUNTING_STEPS_A_CAMPAIGN = 400000,
    COUNTING_STEPS_A_TARGET = 100000,
    // A search that learns needs some results before most of its proposals.
    FEWEST_WAVES = 6,
    NARROWEST_WAVE = 4,
    MOST_ROUNDS = 3,
};

Budget budget_from_orders(const Orders *orders, double deadline) {
    return (Budget){orders->trials,
                    deadline,
                    orders->give_up_after,
                    orders->patience,
                    .frontier = orders->frontier,
                    .alone = orders->alone};
}

static Outcome outcome_of(const Trial *trial) {
    return (Outcome){status_is_sound(trial->status) ? trial->ms : NAN, trial->error,
                     json_number_at(trial->details, "compile_ms")};
}

static void observe(Track *track, json_t *config, const Trial *trial) {
    bool sound = status_is_sound(trial->status);
    search_observe(track->search, space_point(track->space.spec, config), outcome_of(trial));
    track->measured++;
    track->failed += !sound;
    track->busy_ms += fmax(0, json_number_at(trial->details, "busy_ms"));
    if (!json_object_get(trial->details, "cached"))
        track->compile_ms += fmax(0, json_number_at(trial->details, "compile_ms"));
    if (sound && trial->error <= track->max_error && !(trial->ms >= track->best_ms)) {
        track->best_ms = trial->ms;
        json_decref(track->best_config);
        track->best_config = json_incref(config);
    }
}

static bool start_search(Track *track, const Variant *variant, uint64_t compiled, Error *error) {
    const Campaign *campaign = track->campaign;
    const Budget *budget = track->budget;
    SpaceSize size;
    if (!space_count(&track->space, 1,
                     COUNTING_STEPS_A_TARGET +
                         COUNTING_STEPS_A_CAMPAIGN / json_array_size(campaign->shapes),
                     &size, error))
        return false;
    json_auto_t *standard = space_default(&track->space, variant);
    const Formula *broken;
    Error ignored;
    if (standard &&
        space_test(&track->space, space_point(track->space.spec, standard), &broken, &ignored) &&
        !broken)
        track->default_config = json_incref(standard);
    SearchSettings settings = {.strategy = campaign->strategy,
                               .seed = (uint64_t)campaign->seed,
                               .first = space_point(track->space.spec, standard),
                               .size = size.exact ? size.count : 0,
                               .trials = (uint64_t)budget->trials,
                               .may_stop = budget->patience || isfinite(budget->deadline),
                               .max_error = track->max_error,
                               .frontier = budget->frontier,
                               .compiled = compiled};
    track->search = search_new(&track->space, settings);
    bool cut_short = settings.trials && (!settings.size || settings.trials < settings.size);
    track->goal = track->search_goal = cut_short ? settings.trials : settings.size;
    return true;
}

static void queue_required(Track *track) {
    json_auto_t *lacking = finalists_lacking(&track->target, track->space.spec, track->required);
    for (size_t i = 0; i < json_array_size(lacking); i++)
        if (!target_find_row(&track->target, json_array_get(lacking, i)))
            json_array_append_new(track->queue, json_pack("[O]", json_array_get(lacking, i)));
    track->queue_stage = STAGE_SEARCH;
    track->search_is_judged = !finalists_are_stale(&track->target, track->max_error);
    track->goal = track->measured + json_array_size(track->queue);
    track->searching = false;
}

static void observe_stored(void *context, Target *target) {
    Track *track = context;
    for (size_t i = track->required ? track->measured : 0; i < target->row_count; i++)
        observe(track, target->rows[i].config, &target->rows[i].trial);
    if (!track->required)
        target_forget_rows(target);
}

bool track_open(Track *track, Database *database, const Campaign *campaign, int64_t epoch,
                json_t *shape, const Device *device, const Budget *budget, json_t *required,
                uint64_t compiled, Error *error) {
    const Spec *spec = campaign->package->spec;
    *track = (Track){campaign,
                     budget,
                     {.shape = json_incref(shape), .device = *device},
                     space_make(spec, shape, device),
                     .max_error = campaign_budget(campaign, shape),
                     .searching = true,
                     .best_ms = NAN,
                     .most_finalists = SIZE_MAX,
                     .required = json_incref(required),
                     .queue = json_array()};
    const Variant *variant = spec_variant(spec, device, error);
    if (!variant || !campaigns_add_target(database, campaign, &track->target, error) ||
        (!required &&
         !measurements_set_aside_killed(database, campaign->id, epoch, track->target.id,
                                        &track->repeats_round, error)) ||
        !start_search(track, variant, compiled, error) ||
        !measurements_stream_target(database, &track->target, &track->round, observe_stored, track,
                                    error))
        return false;
    if (required)
        queue_required(track);
    target_forget_rows(&track->target);
    return true;
}

void track_close(Track *track) {
    target_free(&track->target);
    search_free(track->search);
    culprits_free(track->culprits);
    json_decref(track->default_config);
    json_decref(track->best_config);
    json_decref(track->required);
    json_decref(track->drift);
    json_decref(track->queue);
}

bool track_seek_hints(Track *track, Database *database, json_t **known_targets, Error *error) {
    if (track->budget->alone || !search_learns(track->search))
        return true;
    if (!*known_targets)
        *known_targets = priors_list_targets(database, track->campaign, error);
    return *known_targets &&
           transfer_begin(&track->transfer, database, *known_targets, track->space.spec,
                          &track->target, track->search, error);
}

void track_overhear(Track *track, const Track *other, const Job *job, const json_t *trials) {
    if (job->stage != STAGE_SEARCH || !json_is_object(json_array_get(trials, 0)) ||
        !transfer_follows(&track->transfer, other->target.id))
        return;
    Point point = space_point(track->space.spec, json_array_get(job->configs, 0));
    Trial trial = trial_from_json(json_array_get(trials, 0), true);
    search_hint(track->search, (uint64_t)other->target.id, point, outcome_of(&trial));
    if (device_same_model(&track->target.device, &other->target.device))
        search_note_compiled(track->search, point);
    trial_free(&trial);
}

double track_effort(const Track *track) {
    enum { OVERHEAD_MS = 10 }; // of any trial, beside its compile and its runs
    double compilers = fmax(1, (double)track->budget->compilers);
    double each =
        (track->busy_ms + track->compile_ms / compilers) / fmax(1, (double)track->measured);
    return (each + OVERHEAD_MS) * (double)(track->measured + track->in_flight);
}

void track_run_out_of_time(Track *track) {
    track->searching = false;
    track->out_of_time = true;
}

void track_doubt_finals(Track *track) {
    if (track->queue_stage != STAGE_SEARCH)
        json_array_clear(track->queue);
    track->finished = track->search_is_judged = false;
    track->rounds_held = 0;
}

void track_resume_search(Track *track) {
    track_doubt_finals(track);
    track->searching = !track->out_of_time;
    track->goal = track->search_goal;
    if (track->searching)
        json_array_clear(track->queue);
}

void track_repeat_round(Track *track) {
    track->finished = false;
    track->repeats_round = true;
}

Job track_take_back(Track *track, json_t *config, bool had_failed) {
    track->measured--;
    track->failed -= had_failed;
    track->in_flight++;
    return (Job){0, STAGE_SEARCH, json_incref(track->target.shape), json_pack("[O]", config)};
}

// Enough to keep the compilers and the devices busy, unless that is much of the budget.
static size_t most_in_flight(const Track *track) {
    if (!search_learns(track->search))
        return SIZE_MAX;
    const Budget *budget = track->budget;
    size_t busy = budget->compilers + budget->compilers / 2 + 1;
    size_t wave = budget->trials ? (size_t)budget->trials / FEWEST_WAVES : busy;
    wave = wave > NARROWEST_WAVE ? wave : NARROWEST_WAVE;
    return wave < busy ? wave : busy;
}

// Leaves `configs` alone if the search has nothing to offer just now.
static bool propose(Track *track, json_t **configs, Error *error) {
    const Budget *budget = track->budget;
    bool hopeless = budget->give_up_after &&
                    search_hopeless_count(track->search) >= (size_t)budget->give_up_after;
    bool stalled =
        budget->patience && search_trials_without_gain(track->search) >= (size_t)budget->patience;
    bool spent = budget->trials && track->measured + track->in_flight >= (uint64_t)budget->trials;
    // A trial that is still out may yet work, or gain.
    if (track->in_flight && (hopeless || stalled || track->in_flight >= most_in_flight(track)))
        return true;
    Point point = NO_POINT;
    if (!hopeless && !stalled && !spent && !search_propose(track->search, &point, error))
        return false;
    if (point != NO_POINT) {
        *configs = json_pack("[o]", space_config(track->space.spec, point));
        return true;
    }
    track->gave_up = hopeless && track->measured != track->goal;
    track->lost_patience = stalled && track->measured != track->goal;
    track->searching = false;
    return true;
}

static bool round_is_due(const Track *track) {
    double max_error = track->max_error;
    json_auto_t *lacking = finalists_lacking(&track->target, track->space.spec, track->required);
    if (track->repeats_round || (json_array_size(lacking) && track->rounds_held < MOST_ROUNDS))
        return true;
    if (track->search_is_judged)
        return false;
    if (finalists_are_stale(&track->target, max_error))
        return true;
    bool another_fits = 2 * clock_now() - track->round_began < track->budget->deadline;
    return track->rounds_held > 0 && track->rounds_held < MOST_ROUNDS && another_fits &&
           finalists_have_challenger(&track->target, max_error);
}

// The search proposes it first, but a stored campaign may have ended without it.
static bool lacks_default(const Track *track) {
    return track->default_config && track->target.row_count && !track->search_is_judged &&
           !target_find_row(&track->target, track->default_config);
}

// Queues the default if it is untried, or else the checks that finalists still lack, or else their
// round, or else finishes.
static bool plan_finals(Track *track, Database *database, Error *error) {
    if (track->space.spec->recording) { // it has nothing more to tell of them
        track->finished = true;
        return true;
    }
    if (!measurements_load_target(database, &track->target, &track->round, error))
        return false;
    if (lacks_default(track)) {
        json_array_append_new(track->queue, json_pack("[O]", track->default_config));
        track->queue_stage = STAGE_SEARCH;
        return true;
    }
    RowList finalists =
        finalists_choose(&track->target, track->space.spec, track->max_error,
                         track->search_is_judged ? 0 : track->most_finalists, track->required);
    track->finished = !finalists.count || !round_is_due(track);
    json_auto_t *all = json_array();
    for (size_t i = 0; !track->finished && i < finalists.count; i++) {
        json_array_append(all, finalists.items[i]->config);
        if (finalists.items[i]->stage == STAGE_SEARCH)
            json_array_append_new(track->queue, json_pack("[O]", finalists.items[i]->config));
    }
    free(finalists.items);
    track->queue_stage = json_array_size(track->queue) ? STAGE_CHECK : STAGE_FINAL;
    if (!track->finished && track->queue_stage == STAGE_FINAL) {
        json_array_append(track->queue, all);
        track->repeats_round = false;
        track->round++;
        track->round_began = clock_now();
    }
    return true;
}

bool track_next_job(Track *track, Database *database, Job *job, Error *error) {
    *job = (Job){.stage = STAGE_SEARCH};
    if (track->searching && !propose(track, &job->configs, error))
        return false;
    if (track->culprits && !track->searching) {
        job->stage = STAGE_FINAL;
        job->configs = track->in_flight ? NULL : culprits_next_round(track->culprits);
    } else if (!track->searching && !track->finished) {
        if (!track->in_flight && !json_array_size(track->queue) &&
            !plan_finals(track, database, error))
            return false;
        job->stage = track->queue_stage;
        job->configs = json_incref(json_array_get(track->queue, 0));
        json_array_remove(track->queue, 0);
    }
    if (job->configs) {
        job->shape = json_incref(track->target.shape);
        track->in_flight++;
    }
    return true;
}

// A finalist stands for every configuration that is the same program, so each of them gets its
// result.
static void record_with_twins(Track *track, const Job *job, json_t *config, Trial *trial,
                              json_t *batch) {
    const Target *target = &track->target;
    int round = job->stage == STAGE_FINAL ? track->round : 0;
    measurements_add(batch, target->id, config, job->stage, round, trial);
    const Row *own = target_find_row(target, config);
    json_t *details = twin_details(config, trial);
    json_decref(trial->details);
    trial->details = details;
    if (own) { // a twin that the search found after the check has yet to get its findings
        json_object_set(details, "own_shape_only",
                        json_object_get(own->trial.details, "own_shape_only"));
        trial->error = fmax(trial->error, own->trial.error);
    }
    for (size_t i = 0; own && i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (row != own && status_is_sound(row->trial.status) && rows_are_same_program(row, own))
            measurements_add(batch, target->id, row->config, job->stage, round, trial);
    }
}

static void record_trials(Track *track, const Job *job, const json_t *trials, json_t *batch) {
    bool all_sound = true;
    for (size_t i = 0; i < json_array_size(job->configs); i++) {
        json_t *config = json_array_get(job->configs, i);
        if (!json_is_object(json_array_get(trials, i)))
            continue;
        Trial trial = trial_from_json(json_array_get(trials, i), job->stage != STAGE_CHECK);
        all_sound &= status_is_sound(trial.status);
        if (job->stage == STAGE_SEARCH) {
            // SQL cannot evaluate the spec's formula.
            if (config_is_approximate(track->space.spec, config, job->shape, &track->target.device))
                trial_note(&trial, "approximate", json_true());
            observe(track, config, &trial);
            measurements_add(batch, track->target.id, config, STAGE_SEARCH, 0, &trial);
        } else {
            record_with_twins(track, job, config, &trial, batch);
        }
        trial_free(&trial);
    }
    track->rounds_held += job->stage == STAGE_FINAL && all_sound;
}

static void pursue_culprits(Track *track, const Job *job, const json_t *trials, json_t *batch) {
    culprits_take_round(track->culprits, trials);
    json_auto_t *next = culprits_next_round(track->culprits);
    if (next)
        return;
    Job whole = *job;
    whole.configs = culprits_configs(track->culprits);
    record_trials(track, &whole, culprits_verdicts(track->culprits), batch);
    culprits_free(track->culprits);
    track->culprits = NULL;
    track->repeats_round = true;
}

// A final round has the search's inputs, so a far larger error means that something went wrong in
// it, such as another finalist lowering a library's precision for the whole process.
static json_t *fail_grown_errors(const Track *track, const Job *job, const json_t *given) {
    enum { MOST_GROWTH = 10 };
    json_t *trials = json_copy((json_t *)given);
    for (size_t i = 0; job->stage == STAGE_FINAL && i < json_array_size(trials); i++) {
        const Row *row = target_find_row(&track->target, json_array_get(job->configs, i));
        Trial trial = trial_from_json(json_array_get(trials, i), true);
        if (row && status_is_sound(trial.status) &&
            error_is_clearly_less(MOST_GROWTH * row->trial.error, trial.error)) {
            trial_fail(&trial, STATUS_WRONG,
                       "in the final round the error is %.2g, against %.2g before", trial.error,
                       row->trial.error);
            json_array_set_new(trials, i, trial_to_json(&trial));
        }
        trial_free(&trial);
    }
    return trials;
}

void track_absorb(Track *track, const Job *job, const json_t *given, json_t *batch) {
    json_auto_t *trials = fail_grown_errors(track, job, given);
    track->in_flight--;
    if (job->stage == STAGE_FINAL && track->culprits)
        pursue_culprits(track, job, trials, batch);
    else if (job->stage == STAGE_FINAL && json_array_size(job->configs) > 1 &&
             round_has_failed(trials))
        track->culprits = culprits_new(job->configs, trials, track->default_config);
    else
        record_trials(track, job, trials, batch);
}
