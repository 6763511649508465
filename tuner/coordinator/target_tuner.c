#include "tuner/coordinator/target_tuner.h"

#include <stdlib.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/plan/accuracy.h"
#include "core/plan/footprint.h"
#include "core/space/count.h"
#include "core/space/shortlist.h"
#include "core/spec/shape_use.h"
#include "tuner/coordinator/finalists.h"

enum {
    // A space that takes longer to count is searched without knowing its size.
    COUNTING_STEPS_A_CAMPAIGN = 400000,
    COUNTING_STEPS_A_TARGET = 100000,
    COUNTING_STEPS_IF_BRIEF = 10000,
    // A search that learns needs some results before most of its proposals.
    FEWEST_WAVES = 6,
    NARROWEST_WAVE = 4,
    MOST_ROUNDS = 3,
    MOST_SHARED_LEADERS = 8,
    AMPLE_TIME = 20, // as a multiple of what the finals should take
};

// With less time than this for each, searches would otherwise keep the coordinator busy.
static const double BRIEF_SECONDS = 10;

Budget budget_from_options(const SubmitOptions *submit_options, double deadline) {
    return (Budget){submit_options->trials,
                    deadline,
                    submit_options->give_up_after,
                    submit_options->patience,
                    .frontier = submit_options->frontier,
                    .alone = submit_options->alone};
}

static Outcome outcome_of(const TargetTuner *tuner, const Trial *trial) {
    double cost = trial_metric(trial, tuner->target.objective);
    return (Outcome){status_is_sound(trial->status) ? cost : NAN, trial->error,
                     trial_metric(trial, METRIC_COMPILE_TIME)};
}

// The rows are not kept during the search, so this follows who would be in the finals.
static void note_contender(TargetTuner *tuner, const Trial *trial, bool is_checked) {
    TargetTime *time = &tuner->time;
    size_t most = tuner->budget->frontier ? MOST_CONTENDERS : FASTEST_FEW + 1;
    size_t place = time->contender_count < most ? time->contender_count++ : most;
    for (; place > 0 && trial->ms / 1e3 < time->contenders[place - 1].run; place--)
        if (place < most)
            time->contenders[place] = time->contenders[place - 1];
    if (place < most)
        time->contenders[place] = (Contender){trial->ms / 1e3, is_checked};
    while (time_is_outclassed(1e3 * time->contenders[time->contender_count - 1].run,
                              1e3 * time->contenders[0].run))
        time->contender_count--;
    time->fewest = time->has_winner && time->contender_count > 1 ? 2 : 1;
}

static void note_tried(TargetTuner *tuner, const json_t *config) {
    ptrdiff_t place = json_array_find(tuner->untried, config);
    if (place >= 0)
        json_array_remove(tuner->untried, (size_t)place);
}

static void observe(TargetTuner *tuner, json_t *config, const Trial *trial, bool is_checked) {
    bool sound = status_is_sound(trial->status);
    search_observe(tuner->search, space_point(tuner->space.spec, config), outcome_of(tuner, trial));
    tuner->measured++;
    tuner->failed += !sound;
    tuner->busy_ms += fmax(0, trial_metric(trial, METRIC_BUSY_TIME));
    tuner->time.has_default |= json_equal(config, tuner->default_config);
    if (sound && trial->error <= tuner->max_error && !trial->same_as)
        note_contender(tuner, trial, is_checked);
    if (!trial->cached)
        tuner->compile_ms += fmax(0, trial_metric(trial, METRIC_COMPILE_TIME));
    double cost = trial_metric(trial, tuner->target.objective);
    note_tried(tuner, config);
    if (sound && trial->error <= tuner->max_error && trial->shortlisted &&
        (!tuner->key.best_listed || cost < tuner->key.best_listed_cost)) {
        tuner->key.best_listed_cost = cost;
        json_decref(tuner->key.best_listed);
        tuner->key.best_listed = json_incref(config);
    }
    if (sound && trial->error <= tuner->max_error && cost < tuner->best_cost) {
        tuner->best_cost = cost;
        tuner->best_ms = trial->ms;
        json_decref(tuner->best_config);
        tuner->best_config = json_incref(config);
    }
}

static bool is_shortlisted(const TargetTuner *tuner, const json_t *config) {
    return tuner->shortlist.items && json_set_find(&tuner->shortlist, config) >= 0;
}

// No budget of trials cuts the shortlist short.
static uint64_t trials_allowed(const TargetTuner *tuner) {
    uint64_t asked = (uint64_t)tuner->budget->trials;
    uint64_t least = json_array_size(tuner->shortlist.items) +
                     (tuner->default_config && !is_shortlisted(tuner, tuner->default_config));
    return asked && asked < least ? least : asked;
}

static bool start_search(TargetTuner *tuner, const Variant *variant, uint64_t compiled,
                         Error *error) {
    const Campaign *campaign = tuner->campaign;
    const Budget *budget = tuner->budget;
    bool is_brief =
        tuner->takes_turns &&
        budget->deadline - clock_now() < BRIEF_SECONDS * (double)json_array_size(campaign->shapes);
    SpaceSize size;
    if (!space_count(&tuner->space, 1,
                     is_brief ? COUNTING_STEPS_IF_BRIEF
                              : COUNTING_STEPS_A_TARGET +
                                    COUNTING_STEPS_A_CAMPAIGN / json_array_size(campaign->shapes),
                     &size, error))
        return false;
    json_auto_t *standard = space_default(&tuner->space, variant);
    const Formula *broken;
    Error ignored;
    if (standard &&
        space_test(&tuner->space, space_point(tuner->space.spec, standard), &broken, &ignored) &&
        !broken)
        tuner->default_config = json_incref(standard);
    tuner->untried = shortlist_for(tuner->space.spec, tuner->target.shape, &tuner->target.device);
    for (size_t i = 0; i < json_array_size(tuner->untried); i++)
        json_set_add(&tuner->shortlist, json_incref(json_array_get(tuner->untried, i)));
    SearchSettings settings = {.strategy = campaign->strategy,
                               .seed = (uint64_t)campaign->seed,
                               .first = space_point(tuner->space.spec, standard),
                               .size = size.exact ? size.count : 0,
                               .trials = trials_allowed(tuner),
                               .may_stop = budget->patience || isfinite(budget->deadline),
                               .max_error = tuner->max_error,
                               .frontier = budget->frontier,
                               .compiled = compiled,
                               .is_brief = is_brief};
    tuner->search = search_new(&tuner->space, settings);
    for (size_t i = 0; i < json_array_size(tuner->untried); i++)
        search_suggest(tuner->search,
                       space_point(tuner->space.spec, json_array_get(tuner->untried, i)));
    bool cut_short = settings.trials && (!settings.size || settings.trials < settings.size);
    tuner->goal = tuner->search_goal = cut_short ? settings.trials : settings.size;
    return true;
}

// Takes the reference.
static void enqueue(TargetTuner *tuner, json_t *configs) {
    *APPEND(tuner->queue, tuner->queue_length) = configs;
}

// NULL if the queue is empty.
static json_t *dequeue(TargetTuner *tuner) {
    if (!tuner->queue_length)
        return NULL;
    json_t *configs = tuner->queue[0];
    memmove(tuner->queue, tuner->queue + 1, --tuner->queue_length * sizeof *tuner->queue);
    return configs;
}

static void clear_queue(TargetTuner *tuner) {
    while (tuner->queue_length)
        json_decref(tuner->queue[--tuner->queue_length]);
}

static void queue_required(TargetTuner *tuner) {
    json_auto_t *lacking = finalists_lacking(&tuner->target, tuner->space.spec, tuner->required);
    for (size_t i = 0; i < json_array_size(lacking); i++)
        if (!target_find_row(&tuner->target, json_array_get(lacking, i)))
            enqueue(tuner, json_pack("[O]", json_array_get(lacking, i)));
    tuner->queue_stage = STAGE_SEARCH;
    tuner->search_is_judged = !finalists_are_stale(&tuner->target, tuner->max_error);
    tuner->goal = tuner->measured + tuner->queue_length;
    tuner->searching = false;
}

static void observe_stored(void *context, Target *target) {
    TargetTuner *tuner = context;
    for (size_t i = tuner->required ? tuner->measured : 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        tuner->time.has_winner |= row->finalist && row_meets(row, tuner->max_error);
        observe(tuner, row->config, &row->trial, row->stage != STAGE_SEARCH);
    }
    tuner->time.awaits_finals = target->searched_since_final || tuner->required;
    if (!tuner->required)
        target_forget_rows(target);
}

static bool read_stored(TargetTuner *tuner, Database *database, int64_t epoch, Error *error) {
    return (tuner->required ||
            measurements_set_aside_killed(database, tuner->campaign->id, epoch, tuner->target.id,
                                          &tuner->repeats_round, error)) &&
           measurements_stream_target(database, &tuner->target, &tuner->round, observe_stored,
                                      tuner, error);
}

bool target_tuner_open(TargetTuner *tuner, Database *database, const TargetSetup *setup,
                       Error *error) {
    const Campaign *campaign = setup->campaign;
    const Spec *spec = campaign->package->spec;
    json_t *shape = json_array_get(campaign->shapes, setup->shape_index);
    *tuner = (TargetTuner){
        campaign,
        setup->budget,
        {setup->target, json_incref(shape), *setup->device, .objective = campaign->objective},
        space_make(spec, shape, setup->device),
        .max_error = campaign_budget(campaign, shape),
        .shape_index = setup->shape_index,
        .takes_turns = setup->takes_turns,
        .searching = true,
        .best_cost = INFINITY,
        .best_ms = NAN,
        .postponed = json_array(),
        .time = {.finals_seconds = INFINITY,
                 .most_finals_seconds =
                     setup->budget->finals_seconds > 0 ? setup->budget->finals_seconds : INFINITY},
        .key.value = shape_tuning_key(spec, shape),
        .required = json_incref(setup->required)};
    const Variant *variant = spec_variant(spec, setup->device, error);
    if (!variant || !start_search(tuner, variant, setup->compiled, error) ||
        (!setup->is_empty && !read_stored(tuner, database, setup->epoch, error)))
        return false;
    if (setup->required)
        queue_required(tuner);
    target_forget_rows(&tuner->target);
    return true;
}

void target_tuner_close(TargetTuner *tuner) {
    target_free(&tuner->target);
    search_free(tuner->search);
    culprits_free(tuner->culprits);
    json_decref(tuner->default_config);
    json_set_free(&tuner->shortlist);
    json_decref(tuner->untried);
    json_decref(tuner->key.value);
    json_decref(tuner->key.best_listed);
    json_decref(tuner->key.leaders);
    json_decref(tuner->best_config);
    json_decref(tuner->postponed);
    json_decref(tuner->required);
    json_decref(tuner->drift);
    clear_queue(tuner);
    free(tuner->queue);
}

void target_tuner_charge(TargetTuner *tuner, const Job *job, const TrialList *trials,
                         double seconds) {
    if (job->stage != STAGE_SEARCH) {
        tuner->effort.fixed_seconds += seconds;
        return;
    }
    Outcome outcome = outcome_of(tuner, trials->items[0]);
    shape_effort_add_trial(&tuner->effort, outcome.error <= tuner->max_error ? outcome.ms : NAN,
                           seconds);
}

void target_tuner_overhear(TargetTuner *tuner, const TargetTuner *other, const Job *job,
                           const TrialList *trials) {
    if (job->stage != STAGE_SEARCH || !trial_list_at(trials, 0) ||
        !search_hints_follow(&tuner->search_hints, other->target.id))
        return;
    Point point = space_point(tuner->space.spec, json_array_get(job->configs, 0));
    search_hint(tuner->search, (uint64_t)other->target.id, point,
                outcome_of(tuner, trials->items[0]));
    if (device_same_model(&tuner->target.device, &other->target.device))
        search_note_compiled(tuner->search, point);
}

void target_tuner_meet_sharers(TargetTuner *tuner, TargetTuner *const *open, size_t count) {
    SharedKey *key = &tuner->key;
    if (!key->value || key->is_planned)
        return;
    json_decref(key->leaders);
    key->leaders = json_array();
    key->awaits_others = false;
    for (size_t i = 0; i < count; i++) {
        const TargetTuner *other = open[i];
        if (other == tuner || !json_equal(other->key.value, key->value))
            continue;
        key->awaits_others |= other->searching || (other->in_flight && !other->key.is_planned);
        json_t *leaders[] = {other->best_config, other->key.best_listed};
        for (size_t j = 0; j < COUNT_OF(leaders); j++)
            if (leaders[j] && json_array_size(key->leaders) < MOST_SHARED_LEADERS)
                json_array_intern(key->leaders, json_incref(leaders[j]));
    }
}

double target_tuner_effort(const TargetTuner *tuner) {
    enum { OVERHEAD_MS = 10 }; // of any trial, beside its compile and its runs
    double compilers = fmax(1, (double)tuner->budget->compilers);
    double each =
        (tuner->busy_ms + tuner->compile_ms / compilers) / fmax(1, (double)tuner->measured);
    return (each + OVERHEAD_MS) * (double)(tuner->measured + tuner->in_flight);
}

bool target_tuner_is_untried(const TargetTuner *tuner) {
    return !tuner->required &&
           (tuner->default_config ? !tuner->time.has_default : !tuner->measured);
}

bool target_tuner_has_spent_its_trials(const TargetTuner *tuner) {
    return !json_array_size(tuner->untried) && tuner->search_goal &&
           tuner->measured + tuner->in_flight >= tuner->search_goal;
}

void target_tuner_run_out_of_time(TargetTuner *tuner, bool default_too) {
    tuner->time.was_cut_short |= tuner->searching;
    tuner->time.skips_default = default_too;
    tuner->searching = false;
    tuner->out_of_time = true;
}

void target_tuner_regain_time(TargetTuner *tuner) {
    tuner->out_of_time = tuner->time.skips_default = false;
    if (tuner->time.was_cut_short)
        target_tuner_resume_search(tuner);
}

void target_tuner_doubt_finals(TargetTuner *tuner) {
    if (tuner->queue_stage != STAGE_SEARCH)
        clear_queue(tuner);
    tuner->finished = tuner->search_is_judged = false;
    tuner->rounds_held = 0;
}

void target_tuner_resume_search(TargetTuner *tuner) {
    target_tuner_doubt_finals(tuner);
    tuner->key.is_planned = false;
    tuner->searching = !tuner->out_of_time;
    tuner->time.was_cut_short = tuner->out_of_time;
    tuner->goal = tuner->search_goal;
    if (tuner->searching)
        clear_queue(tuner);
}

void target_tuner_repeat_round(TargetTuner *tuner) {
    tuner->finished = false;
    tuner->repeats_round = true;
}

static void forget_row(Target *target, const json_t *config) {
    const Row *row = target_find_row(target, config);
    if (!row)
        return;
    size_t index = (size_t)(row - target->rows);
    row_free(&target->rows[index]);
    memmove(&target->rows[index], row + 1, (--target->row_count - index) * sizeof *row);
}

Job target_tuner_take_back(TargetTuner *tuner, json_t *config, bool had_failed) {
    forget_row(&tuner->target, config);
    tuner->measured--;
    tuner->failed -= had_failed;
    tuner->in_flight++;
    return (Job){0, STAGE_SEARCH, json_incref(tuner->target.shape),
                 .configs = json_pack("[O]", config)};
}

// Enough to keep the compilers and the devices busy, unless that is much of the budget.
static size_t most_in_flight(const TargetTuner *tuner) {
    if (!search_learns(tuner->search))
        return SIZE_MAX;
    const Budget *budget = tuner->budget;
    size_t busy = budget->compilers + budget->compilers / 2 + 1;
    size_t wave = budget->trials ? (size_t)budget->trials / FEWEST_WAVES : busy;
    wave = wave > NARROWEST_WAVE ? wave : NARROWEST_WAVE;
    wave = tuner->takes_turns ? NARROWEST_WAVE : wave; // other shapes keep them busy
    return wave < busy ? wave : busy;
}

// The search has the default and the shortlist in its queue, and only time can end them.
static bool propose_listed(TargetTuner *tuner, json_t **configs, Error *error) {
    for (size_t i = 0; i < json_array_size(tuner->postponed); i++) {
        if (is_shortlisted(tuner, json_array_get(tuner->postponed, i))) {
            *configs = json_pack("[O]", json_array_get(tuner->postponed, i));
            json_array_remove(tuner->postponed, i);
            return true;
        }
    }
    Point point = NO_POINT;
    if (json_array_size(tuner->untried) && !search_propose(tuner->search, &point, error))
        return false;
    if (point != NO_POINT) {
        *configs = json_pack("[o]", space_config(tuner->space.spec, point));
        note_tried(tuner, json_array_get(*configs, 0));
    }
    return true;
}

// Leaves `configs` alone if the search has nothing to offer just now.
static bool propose(TargetTuner *tuner, json_t **configs, Error *error) {
    const Budget *budget = tuner->budget;
    if (!propose_listed(tuner, configs, error))
        return false;
    if (*configs)
        return true;
    bool hopeless = budget->give_up_after &&
                    search_hopeless_count(tuner->search) >= (size_t)budget->give_up_after;
    bool stalled =
        budget->patience && search_trials_without_gain(tuner->search) >= (size_t)budget->patience;
    bool spent = budget->trials && tuner->measured + tuner->in_flight >= trials_allowed(tuner);
    bool had_its_time =
        tuner->shape_budget &&
        !shape_budget_allows_trial(tuner->shape_budget, &tuner->effort, tuner->in_flight);
    // A trial that is still out may yet work, or gain.
    if (tuner->in_flight &&
        (hopeless || stalled || had_its_time || tuner->in_flight >= most_in_flight(tuner)))
        return true;
    if (!spent && json_array_size(tuner->postponed)) {
        *configs = json_pack("[O]", json_array_get(tuner->postponed, 0));
        json_array_remove(tuner->postponed, 0);
        return true;
    }
    Point point = NO_POINT;
    if (!hopeless && !stalled && !spent && !had_its_time) {
        bool is_ready;
        if (!search_prepare(tuner->search, &is_ready, error))
            return false;
        tuner->is_preparing = !is_ready;
        if (!is_ready)
            return true;
        if (!search_propose(tuner->search, &point, error))
            return false;
    }
    if (point != NO_POINT) {
        *configs = json_pack("[o]", space_config(tuner->space.spec, point));
        return true;
    }
    tuner->gave_up = hopeless && tuner->measured != tuner->goal;
    tuner->lost_patience = stalled && tuner->measured != tuner->goal;
    tuner->searching = false;
    return true;
}

static double finals_allowance(const TargetTuner *tuner) {
    return fmin(tuner->time.finals_seconds,
                tuner->time.most_finals_seconds - tuner->time.finals_spent);
}

// Cuts the finalists down to those that there is time for, and gives the least that they take.
static double fit_finalists(TargetTuner *tuner, RowList *finalists, size_t fewest) {
    TargetTime *time = &tuner->time;
    AUTO_FREE Contender *contenders = allocate(finalists->count, sizeof *contenders);
    time->contender_count = 0;
    for (size_t i = 0; i < finalists->count; i++) {
        const Row *row = finalists->items[i];
        contenders[i] = (Contender){row->trial.ms / 1e3, row->stage != STAGE_SEARCH};
        if (i < MOST_CONTENDERS)
            time->contenders[time->contender_count++] = contenders[i];
    }
    time->fewest = fewest < MOST_CONTENDERS ? fewest : MOST_CONTENDERS;
    finalists->count = finalists_that_fit(&time->costs, contenders, finalists->count, fewest,
                                          finals_allowance(tuner));
    return finals_seconds(&time->costs, contenders, finalists->count, true);
}

static bool round_is_due(const TargetTuner *tuner, RowList finalists, double seconds) {
    double max_error = tuner->max_error;
    json_auto_t *lacking = finalists_lacking(&tuner->target, tuner->space.spec, tuner->required);
    if (tuner->repeats_round || (json_array_size(lacking) && tuner->rounds_held < MOST_ROUNDS))
        return true;
    bool field_has_changed = false;
    for (size_t i = 0; i < finalists.count; i++)
        field_has_changed |= !finalists.items[i]->finalist;
    if (tuner->search_is_judged || !field_has_changed)
        return false;
    if (finalists_are_stale(&tuner->target, max_error))
        return true;
    bool another_fits =
        seconds <= finals_allowance(tuner) && clock_now() + seconds < tuner->budget->deadline;
    return tuner->rounds_held > 0 && tuner->rounds_held < MOST_ROUNDS && another_fits &&
           finalists_have_challenger(&tuner->target, max_error);
}

// The search proposes it first, but a stored campaign may have ended without it.
static bool lacks_default(const TargetTuner *tuner) {
    return tuner->default_config && tuner->target.row_count && !tuner->search_is_judged &&
           !target_find_row(&tuner->target, tuner->default_config);
}

// Returns whether it queued any.
static bool queue_shared_leaders(TargetTuner *tuner) {
    json_auto_t *lacking = finalists_lacking(&tuner->target, tuner->space.spec, tuner->key.leaders);
    for (size_t i = 0; !tuner->key.is_planned && !tuner->required && i < json_array_size(lacking);
         i++)
        if (!target_find_row(&tuner->target, json_array_get(lacking, i)))
            enqueue(tuner, json_pack("[O]", json_array_get(lacking, i)));
    tuner->key.is_planned = true;
    tuner->queue_stage = STAGE_SEARCH;
    return tuner->queue_length;
}

// Queues the default if it is untried, or else the checks that finalists still lack, or else their
// round, or else finishes.
static bool plan_finals(TargetTuner *tuner, Database *database, Error *error) {
    // A recording has nothing more to tell of its finalists.
    if (!tuner->space.spec->traits->runs_kernels || !tuner->measured || tuner->time.skips_default) {
        tuner->finished = true;
        return true;
    }
    if (tuner->key.awaits_others)
        return true;
    if (!measurements_load_target(database, &tuner->target, &tuner->round, error))
        return false;
    if (lacks_default(tuner)) {
        enqueue(tuner, json_pack("[O]", tuner->default_config));
        tuner->queue_stage = STAGE_SEARCH;
        return true;
    }
    if (queue_shared_leaders(tuner))
        return true;
    size_t fewest;
    RowList finalists = finalists_choose(&tuner->target, tuner->space.spec,
                                         (FinalistRules){tuner->max_error, !tuner->search_is_judged,
                                                         tuner->budget->frontier, tuner->required,
                                                         tuner->key.leaders},
                                         &fewest);
    double seconds = fit_finalists(tuner, &finalists, fewest);
    tuner->finished = !finalists.count || !round_is_due(tuner, finalists, seconds);
    tuner->time.awaits_finals = !tuner->finished;
    // Where time is short, the first check shows what the others will cost.
    bool one_by_one = !tuner->time.checks_done && finals_allowance(tuner) < AMPLE_TIME * seconds;
    json_auto_t *all = json_array();
    for (size_t i = 0; !tuner->finished && i < finalists.count; i++) {
        json_array_append(all, finalists.items[i]->config);
        if (finalists.items[i]->stage == STAGE_SEARCH && !(one_by_one && tuner->queue_length))
            enqueue(tuner, json_pack("[O]", finalists.items[i]->config));
    }
    free(finalists.items);
    tuner->queue_stage = tuner->queue_length ? STAGE_CHECK : STAGE_FINAL;
    if (!tuner->finished && tuner->queue_stage == STAGE_FINAL) {
        enqueue(tuner, json_incref(all));
        tuner->repeats_round = false;
        tuner->round++;
    }
    return true;
}

bool target_tuner_next_job(TargetTuner *tuner, Database *database, Job *job, Error *error) {
    *job = (Job){.stage = STAGE_SEARCH};
    tuner->is_preparing = false;
    if (tuner->searching && !propose(tuner, &job->configs, error))
        return false;
    if (tuner->culprits && !tuner->searching) {
        job->stage = STAGE_FINAL;
        job->configs = tuner->in_flight ? NULL : culprits_next_round(tuner->culprits);
    } else if (!tuner->searching && !tuner->finished) {
        if (!tuner->in_flight && !tuner->queue_length && !plan_finals(tuner, database, error))
            return false;
        job->stage = tuner->queue_stage;
        job->configs = dequeue(tuner);
    }
    if (job->configs) {
        job->shape = json_incref(tuner->target.shape);
        if (job->stage == STAGE_FINAL && isfinite(finals_allowance(tuner)))
            job->seconds = fmax(finals_allowance(tuner) - tuner->time.costs.start, 1e-3);
        tuner->in_flight++;
    }
    return true;
}

// A finalist stands for every configuration that is the same program, so each of them gets its
// result.
static void record_finalist(TargetTuner *tuner, const Job *job, json_t *config, const Trial *trial,
                            MeasurementBatch *batch) {
    const Target *target = &tuner->target;
    int round = job->stage == STAGE_FINAL ? tuner->round : 0;
    const Row *own = target_find_row(target, config);
    // Its search trial was set aside while this job was out. A check that was stored before the new
    // search trial would not count, and could never be stored again.
    if (!own)
        return;
    measurements_add(batch, target->id, config, job->stage, round, trial);
    // One that the search found after the check has yet to get the check's findings.
    Trial same = trial_for_same_program(config, trial);
    if (own->trial.own_shape_only) {
        free(same.own_shape_only);
        same.own_shape_only = string_copy(own->trial.own_shape_only);
    }
    same.error = fmax(same.error, own->trial.error);
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        same.shortlisted = row->trial.shortlisted;
        if (row != own && status_is_sound(row->trial.status) && rows_are_same_program(row, own))
            measurements_add(batch, target->id, row->config, job->stage, round, &same);
    }
    trial_free(&same);
}

static void record_trials(TargetTuner *tuner, const Job *job, TrialList *trials,
                          MeasurementBatch *batch) {
    bool all_sound = true;
    for (size_t i = 0; i < json_array_size(job->configs); i++) {
        json_t *config = json_array_get(job->configs, i);
        Trial *trial = trial_list_at(trials, i);
        if (!trial)
            continue;
        all_sound &= status_is_sound(trial->status);
        trial->shortlisted = is_shortlisted(tuner, config);
        if (job->stage == STAGE_SEARCH) {
            // SQL cannot evaluate the spec's formulas.
            trial->approximate =
                config_is_approximate(tuner->space.spec, config, job->shape, &tuner->target.device);
            trial->footprint_bytes =
                config_footprint(tuner->space.spec, config, job->shape, &tuner->target.device);
            observe(tuner, config, trial, false);
            tuner->time.awaits_finals = true;
            measurements_add(batch, tuner->target.id, config, STAGE_SEARCH, 0, trial);
        } else {
            record_finalist(tuner, job, config, trial, batch);
        }
    }
    tuner->rounds_held += job->stage == STAGE_FINAL && all_sound;
    tuner->time.has_winner |= job->stage == STAGE_FINAL && all_sound;
}

static void pursue_culprits(TargetTuner *tuner, const Job *job, const TrialList *trials,
                            MeasurementBatch *batch) {
    culprits_take_round(tuner->culprits, trials);
    json_auto_t *next = culprits_next_round(tuner->culprits);
    if (next)
        return;
    Job whole = *job;
    whole.configs = culprits_configs(tuner->culprits);
    AUTO_TRIALS TrialList verdicts = culprits_take_verdicts(tuner->culprits);
    record_trials(tuner, &whole, &verdicts, batch);
    culprits_free(tuner->culprits);
    tuner->culprits = NULL;
    tuner->repeats_round = true;
}

// A final round has the search's inputs, so a far larger error means that something went wrong in
// it, such as another finalist lowering a library's precision for the whole process.
static void fail_grown_errors(const TargetTuner *tuner, const Job *job, TrialList *trials) {
    enum { MOST_GROWTH = 10 };
    for (size_t i = 0; job->stage == STAGE_FINAL && i < trials->count; i++) {
        const Row *row = target_find_row(&tuner->target, json_array_get(job->configs, i));
        Trial *trial = trials->items[i];
        if (row && trial && status_is_sound(trial->status) &&
            error_is_clearly_less(MOST_GROWTH * row->trial.error, trial->error))
            trial_fail(trial, STATUS_WRONG,
                       "in the final round the error is %.2g, against %.2g before", trial->error,
                       row->trial.error);
    }
}

static void note_time_spent(TargetTuner *tuner, const Job *job, const TrialList *trials) {
    TargetTime *time = &tuner->time;
    if (job->stage == STAGE_SEARCH && !trial_list_has_trial(trials)) {
        json_array_append(tuner->postponed, json_array_get(job->configs, 0));
        time->was_cut_short |= !tuner->required;
    }
    if (job->stage != STAGE_CHECK)
        return;
    time->checks_done++;
    size_t next = 0; // they are checked in their order
    while (next < time->contender_count && time->contenders[next].is_checked)
        next++;
    if (next < time->contender_count)
        time->contenders[next].is_checked = true;
}

void target_tuner_absorb(TargetTuner *tuner, const Job *job, TrialList *trials,
                         MeasurementBatch *batch) {
    fail_grown_errors(tuner, job, trials);
    note_time_spent(tuner, job, trials);
    tuner->in_flight--;
    if (job->stage == STAGE_FINAL && tuner->culprits)
        pursue_culprits(tuner, job, trials, batch);
    else if (job->stage == STAGE_FINAL && json_array_size(job->configs) > 1 &&
             trial_list_has_failure(trials))
        tuner->culprits = culprits_new(job->configs, trials, tuner->default_config);
    else
        record_trials(tuner, job, trials, batch);
}
