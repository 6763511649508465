#include "tuner/coordinator/target_search.h"

#include "core/base/clock.h"
#include "core/space/count.h"
#include "core/space/shortlist.h"
#include "search/remaining_gain.h"
#include "tuner/coordinator/finalists.h"

enum {
    // A space that takes longer to count is searched without knowing its size.
    COUNTING_STEPS_A_CAMPAIGN = 400000,
    COUNTING_STEPS_A_TARGET = 100000,
    COUNTING_STEPS_IF_BRIEF = 10000,
    // A search that learns needs some results before most of its proposals.
    FEWEST_WAVES = 6,
    NARROWEST_WAVE = 4,
};

// With less time than this for each, searches would otherwise keep the coordinator busy.
static const double BRIEF_SECONDS = 10;

static Outcome outcome_of(const TargetTuner *tuner, const Trial *trial) {
    double cost = search_cost_of(&tuner->cost_scale, &tuner->target, trial);
    LaunchFacts reported = launch_facts_from_json(trial->details);
    return (Outcome){status_is_sound(trial->status) ? cost : NAN,
                     trial->error,
                     trial_metric(trial, METRIC_COMPILE_TIME),
                     reported.registers,
                     reported.spill_bytes,
                     trial->status == STATUS_COMPILE_ERROR};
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

// A count of trials is owed to every shape, and without a deadline there is no time to share.
void target_search_weigh(TargetTuner *tuner) {
    const Budget *budget = tuner->budget;
    if (!budget->trials && isfinite(budget->deadline) && search_estimates_gain(tuner->search))
        tuner->effort.weight = remaining_gain_weight(search_remaining_gain(tuner->search));
}

static void note_tried(TargetTuner *tuner, const json_t *config) {
    ptrdiff_t place = json_array_find(tuner->untried, config);
    if (place >= 0)
        json_array_remove(tuner->untried, (size_t)place);
}

void target_search_observe(TargetTuner *tuner, json_t *config, const Trial *trial,
                           bool is_checked) {
    bool sound = status_is_sound(trial->status);
    search_cost_learn(&tuner->cost_scale, &tuner->target, trial, tuner->max_error);
    search_observe(tuner->search, space_point(tuner->space.spec, config), outcome_of(tuner, trial));
    target_search_weigh(tuner);
    tuner->measured++;
    tuner->failed += !sound;
    tuner->busy_ms += fmax(0, trial_metric(trial, METRIC_BUSY_TIME));
    tuner->time.has_default |= json_equal(config, tuner->default_config);
    if (sound && trial->error <= tuner->max_error && !trial->same_as)
        note_contender(tuner, trial, is_checked);
    if (!trial->cached)
        tuner->compile_ms += fmax(0, trial_metric(trial, METRIC_COMPILE_TIME));
    double cost = search_cost_of(&tuner->cost_scale, &tuner->target, trial);
    bool best_is_too_slow =
        tuner->best_config &&
        search_cost_is_too_slow(&tuner->cost_scale, &tuner->target, tuner->best_ms);
    note_tried(tuner, config);
    if (sound && trial->error <= tuner->max_error && trial->shortlisted &&
        (!tuner->key.best_listed || cost < tuner->key.best_listed_cost)) {
        tuner->key.best_listed_cost = cost;
        json_decref(tuner->key.best_listed);
        tuner->key.best_listed = json_incref(config);
    }
    if (sound && trial->error <= tuner->max_error &&
        (cost < tuner->best_cost || best_is_too_slow)) {
        tuner->best_cost = cost;
        tuner->best_ms = trial->ms;
        json_decref(tuner->best_config);
        tuner->best_config = json_incref(config);
    }
}

bool target_search_is_shortlisted(const TargetTuner *tuner, const json_t *config) {
    return tuner->shortlist.items && json_set_find(&tuner->shortlist, config) >= 0;
}

// No budget of trials cuts the shortlist short.
static uint64_t trials_allowed(const TargetTuner *tuner) {
    uint64_t asked = (uint64_t)tuner->budget->trials;
    uint64_t least =
        json_array_size(tuner->shortlist.items) +
        (tuner->default_config && !target_search_is_shortlisted(tuner, tuner->default_config));
    return asked && asked < least ? least : asked;
}

bool target_search_start(TargetTuner *tuner, const Variant *variant, uint64_t compiled,
                         Error *error) {
    const Campaign *campaign = tuner->campaign;
    const Budget *budget = tuner->budget;
    bool is_brief =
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

void target_search_overhear(TargetTuner *tuner, const TargetTuner *other, const Job *job,
                            const TrialList *trials) {
    if (job->stage != STAGE_SEARCH || !trial_list_at(trials, 0) ||
        !search_hints_follow(&tuner->search_hints, other->target.id))
        return;
    Point point = space_point(tuner->space.spec, json_array_get(job->configs, 0));
    search_hint(tuner->search, (uint64_t)other->target.id, point,
                outcome_of(other, trials->items[0]));
    if (device_same_model(&tuner->target.device, &other->target.device))
        search_note_compiled(tuner->search, point);
}

double target_search_effort(const TargetTuner *tuner) {
    enum { OVERHEAD_MS = 10 }; // of any trial, beside its compile and its runs
    double compilers = fmax(1, (double)tuner->budget->compilers);
    double each =
        (tuner->busy_ms + tuner->compile_ms / compilers) / fmax(1, (double)tuner->measured);
    return (each + OVERHEAD_MS) * (double)(tuner->measured + tuner->in_flight);
}

bool target_search_has_spent_its_trials(const TargetTuner *tuner) {
    return !json_array_size(tuner->untried) && tuner->search_goal &&
           tuner->measured + tuner->in_flight >= tuner->search_goal;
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
        if (target_search_is_shortlisted(tuner, json_array_get(tuner->postponed, i))) {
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

bool target_search_propose(TargetTuner *tuner, json_t **configs, Error *error) {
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
        target_search_weigh(tuner);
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

void target_search_charge(TargetTuner *tuner, const Job *job, const TrialList *trials,
                          double seconds) {
    if (job->stage != STAGE_SEARCH) {
        tuner->effort.fixed_seconds += seconds;
        return;
    }
    Outcome outcome = outcome_of(tuner, trials->items[0]);
    shape_effort_add_trial(&tuner->effort, outcome.error <= tuner->max_error ? outcome.ms : NAN,
                           seconds);
}
