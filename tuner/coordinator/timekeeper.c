#include "tuner/coordinator/timekeeper.h"

// Of a budget, for finals beyond those that give each target a checked winner.
static const double FINALS_SHARE = 0.3;
// A tally counts as if it began with this many seconds that were foreseen exactly.
static const double PRIOR_SECONDS = 0.1;
enum { USUAL_CHECK_SHAPES = 5 };

static double scale_of(CostTally tally) {
    return (tally.taken + PRIOR_SECONDS) / (tally.expected + PRIOR_SECONDS);
}

static void learn_steps(TargetTuner *tuner, Stage stage, const Trial *trial) {
    const JobCost *cost = &trial->cost;
    TargetTime *time = &tuner->time;
    StepCosts *costs = &time->costs;
    if (!time->has_costs)
        *costs = (StepCosts){.verification = stage == STAGE_SEARCH ? cost->verification : 0};
    time->has_costs = true;
    costs->on_host = tuner->space.spec->traits->on_host;
    costs->measures_energy = tuner->target.objective == METRIC_ENERGY;
    costs->start = cost->start;
    costs->check_shapes = cost->check_shapes;
    if (stage != STAGE_SEARCH) {
        if (costs->reference == 0) // a check computes one for each shape, and three for its own
            costs->reference =
                cost->references / (stage == STAGE_CHECK ? cost->check_shapes + 3 : 1);
        return;
    }
    // A trial from the cache still says what its build once took.
    double compile = fmax(0, trial_metric(trial, METRIC_COMPILE_TIME) / 1e3) *
                     ceil(cost->check_builds / fmax(1, (double)tuner->budget->compilers));
    costs->compile +=
        (compile - costs->compile) / (costs->compile > 0 ? (double)time->timed_trials : 1);
    costs->reference = fmax(costs->reference, cost->references);
    costs->verification = fmin(costs->verification, cost->verification);
}

static void tally_finals(Timekeeper *keeper, const TargetTuner *tuner, const Job *job,
                         double taken) {
    size_t count = json_array_size(job->configs);
    AUTO_FREE Contender *finalists = allocate(count, sizeof *finalists);
    for (size_t i = 0; i < count; i++) {
        const Row *row = target_find_row(&tuner->target, json_array_get(job->configs, i));
        finalists[i].run = row ? fmax(0, row->trial.ms / 1e3) : 0;
    }
    StepCosts costs = tuner->time.costs;
    costs.check_scale = costs.round_scale = 1;
    CostTally *tally = job->stage == STAGE_CHECK ? &keeper->checks : &keeper->rounds;
    tally->taken += taken;
    if (job->stage == STAGE_CHECK) {
        tally->expected += check_seconds(&costs, finalists[0].run, !tuner->time.checks_done);
        return;
    }
    double full = round_seconds(&costs, finalists, count, false);
    tally->expected += job->seconds > 0 ? fmax(round_seconds(&costs, finalists, count, true),
                                               fmin(full, job->seconds))
                                        : full;
}

void timekeeper_learn(Timekeeper *keeper, TargetTuner *tuner, const Job *job,
                      const TrialList *trials) {
    const Trial *trial = trial_list_at(trials, 0);
    if (!trial || !(trial->cost.on_device > 0))
        return;
    tuner->time.finals_spent += job->stage == STAGE_SEARCH ? 0 : trial->cost.on_device;
    if (job->stage == STAGE_SEARCH) {
        tuner->time.trial_seconds += trial->cost.on_device - trial->cost.references;
        tuner->time.timed_trials++;
    }
    if (trial_list_has_failure(trials)) // it was cut short
        return;
    learn_steps(tuner, job->stage, trial);
    keeper->typical = tuner->time.costs;
    if (job->stage != STAGE_SEARCH)
        tally_finals(keeper, tuner, job, trial->cost.whole);
}

static void update_costs(const Timekeeper *keeper, TargetTuner *tuner) {
    StepCosts *costs = &tuner->time.costs;
    if (!tuner->time.has_costs)
        *costs = keeper->typical.check_shapes > 0 ? keeper->typical
                                                  : (StepCosts){.check_shapes = USUAL_CHECK_SHAPES};
    costs->on_host = tuner->space.spec->traits->on_host;
    costs->measures_energy = tuner->target.objective == METRIC_ENERGY;
    costs->check_scale = scale_of(keeper->checks);
    costs->round_scale = scale_of(keeper->rounds);
}

// The search may yet find a better configuration, which needs its check and a race with the
// standing winner.
static double least_while_searching(const TargetTime *time) {
    Contender pair[] = {{time->contenders[0].run, false}, {time->contenders[0].run, true}};
    return finals_seconds(&time->costs, pair, time->has_winner ? 2 : 1, true);
}

// The targets that are tried stand for those that are not.
static TargetNeeds needs_of_untried(const Timekeeper *keeper) {
    double count = fmax(1, (double)keeper->first_result_count);
    double finals = scale_of(keeper->checks) * keeper->first_results.least / count;
    return (TargetNeeds){finals, finals, keeper->first_results.trial / count, .share = 1,
                         .is_untried = true};
}

static TargetNeeds needs_of(const Timekeeper *keeper, const TargetTuner *tuner) {
    const TargetTime *time = &tuner->time;
    TargetNeeds needs =
        target_tuner_is_untried(tuner) ? needs_of_untried(keeper) : (TargetNeeds){0};
    needs.share = tuner->effort.share;
    needs.is_searching = tuner->searching;
    needs.has_begun =
        tuner->in_flight || (!needs.is_untried && time->awaits_finals && !tuner->finished);
    needs.trials_out = tuner->searching || needs.is_untried ? tuner->in_flight : 0;
    if (needs.is_untried || !tuner->space.spec->traits->runs_kernels)
        return needs;
    needs.trial = time->timed_trials ? time->trial_seconds / (double)time->timed_trials
                                     : tuner->busy_ms / 1e3 / fmax(1, (double)tuner->measured);
    if (!time->contender_count)
        return needs;
    needs.least = tuner->searching || tuner->finished
                      ? least_while_searching(time)
                      : finals_seconds(&time->costs, time->contenders, time->fewest, true);
    double full = finals_seconds(&time->costs, time->contenders, time->contender_count, false);
    needs.full = fmax(needs.least, fmin(full, time->most_finals_seconds));
    // Its earlier round was thorough, and a hurried one must not replace it.
    if (keeper->is_reopened && (tuner->searching || tuner->finished))
        needs.least = needs.full;
    return needs;
}

static void note_first_result(Timekeeper *keeper, TargetTuner *tuner) {
    TargetTime *time = &tuner->time;
    if (time->is_counted || !time->timed_trials || time->needs.is_untried)
        return;
    time->is_counted = true;
    keeper->first_results.trial += time->needs.trial + time->costs.reference + time->costs.compile;
    keeper->first_results.least += time->needs.least / time->costs.check_scale;
    keeper->first_result_count++;
}

static void update_needs(Timekeeper *keeper, TargetTuner *tuner) {
    update_costs(keeper, tuner);
    tuner->time.needs = needs_of(keeper, tuner);
    tuner->time.has_needs = true;
    note_first_result(keeper, tuner);
}

typedef struct {
    bool is_busy;     // a job is out
    bool owes_finals; // a tried target does
    bool has_results, is_searching, is_finished;
} Census;

static Census make_plan(Timekeeper *keeper, TargetTuner *const *tuners, size_t count,
                        TimeState time) {
    Census census = {.has_results = keeper->first_result_count > 0, .is_finished = true};
    AUTO_FREE TargetNeeds *needs = allocate(count, sizeof *needs);
    for (size_t i = 0; i < count; i++) {
        update_needs(keeper, tuners[i]);
        needs[i] = tuners[i]->time.needs;
        census.is_busy |= tuners[i]->in_flight > 0;
        census.owes_finals |= needs[i].has_begun && !needs[i].is_untried;
        census.has_results |= !needs[i].is_untried;
        census.is_searching |= tuners[i]->searching;
        census.is_finished &= tuners[i]->finished;
    }
    keeper->plan = time_plan_make(
        needs, count, (TimeLeft){time.left, FINALS_SHARE * time.allowance, (double)time.devices});
    keeper->has_plan = true;
    for (size_t i = 0; i < count; i++)
        tuners[i]->time.finals_seconds = time_plan_finals_of(&keeper->plan, &needs[i]);
    return census;
}

static bool allows_trial(const Timekeeper *keeper, const TargetTuner *tuner) {
    return time_plan_allows_trial(&keeper->plan, &tuner->time.needs) ||
           (keeper->may_force_default && tuner->time.needs.is_untried);
}

// A default that is out may go on, unless it would keep another target from its checks.
static TimeOrders end_searches(Timekeeper *keeper, TargetTuner *const *tuners, size_t count,
                               Census census) {
    TimeOrders orders = {.may_have_jobs = true, .recalls_trials = true};
    for (size_t i = 0; i < count; i++) {
        bool is_untried = tuners[i]->time.needs.is_untried;
        target_tuner_run_out_of_time(tuners[i], is_untried && census.owes_finals);
        orders.recalls_defaults |= is_untried && census.owes_finals && tuners[i]->in_flight;
    }
    keeper->is_closing = true;
    return orders;
}

static bool reopen_searches(Timekeeper *keeper, TargetTuner *const *tuners, size_t count,
                            bool has_unopened) {
    bool fits = has_unopened;
    for (size_t i = 0; i < count; i++)
        fits |= tuners[i]->time.was_cut_short && allows_trial(keeper, tuners[i]);
    // A shape that takes turns gives up its place unless it can use it.
    for (size_t i = 0; fits && i < count; i++)
        if (!tuners[i]->takes_turns || allows_trial(keeper, tuners[i]))
            target_tuner_regain_time(tuners[i]);
    return fits;
}

TimeOrders timekeeper_step(Timekeeper *keeper, TargetTuner *const *tuners, size_t count,
                           TimeState time) {
    if (isinf(time.left))
        return (TimeOrders){0};
    keeper->is_reopened |= keeper->is_closing;
    Census census = make_plan(keeper, tuners, count, time);
    bool has_time = time.left > time_plan_grace(time.allowance) / 2;
    keeper->may_force_default = !census.is_busy && !census.owes_finals &&
                                (has_time || (!census.has_results && !keeper->is_closing));
    if (keeper->is_closing) {
        bool reopens = census.is_finished && has_time &&
                       reopen_searches(keeper, tuners, count, time.has_unopened);
        keeper->is_over = census.is_finished && !reopens;
        keeper->is_closing = !reopens;
        if (reopens)
            make_plan(keeper, tuners, count, time);
        return (TimeOrders){.may_have_jobs = reopens};
    }
    bool any_fits = false;
    for (size_t i = 0; i < count; i++)
        any_fits |= tuners[i]->searching && allows_trial(keeper, tuners[i]);
    if ((keeper->plan.searches_end && census.has_results) ||
        (census.is_searching && !any_fits && !census.is_busy))
        return end_searches(keeper, tuners, count, census);
    TimeOrders orders = {.may_have_jobs = keeper->has_refused && any_fits};
    keeper->has_refused &= !any_fits;
    return orders;
}

bool timekeeper_has_room(const Timekeeper *keeper) {
    TargetNeeds needs = needs_of_untried(keeper);
    return !keeper->has_plan ||
           (!keeper->is_closing &&
            (keeper->may_force_default || time_plan_allows_trial(&keeper->plan, &needs)));
}

bool timekeeper_admit(Timekeeper *keeper, TargetTuner *tuner) {
    if (keeper->has_plan && !tuner->time.has_needs) { // it was opened after the last step
        update_needs(keeper, tuner);
        tuner->time.finals_seconds = time_plan_finals_of(&keeper->plan, &tuner->time.needs);
    }
    if (!keeper->has_plan || !tuner->searching || target_search_has_spent_its_trials(tuner))
        return true;
    if (!allows_trial(keeper, tuner)) {
        keeper->has_refused = true;
        return false;
    }
    keeper->may_force_default = false;
    time_plan_book_trial(&keeper->plan, &tuner->time.needs);
    return true;
}

bool timekeeper_may_reopen(const Timekeeper *keeper) {
    return keeper->is_closing && !keeper->is_over;
}

bool timekeeper_may_resume(const Timekeeper *keeper, const TargetTuner *tuner) {
    return timekeeper_may_reopen(keeper) && tuner->time.was_cut_short;
}
