#include "workers/runner/extra_draws.h"

#include "core/base/clock.h"
#include "core/plan/check_runs.h"

enum { MOST_DRAWS = 30 };
// Each draw is kept in memory, and costs a run of the reference.
enum { MOST_BYTES = 64 << 20 };
static const double MOST_SECONDS = 0.1;
static const double BUDGET_SLACK = 10;

static Draw extra_draw(const Runner *runner, int index) {
    return (Draw){fresh_seed(runner->settings.seed, FRESH_SEEDS + index), VALUES_OF_SPEC};
}

static bool depends_on_seed(const Problem *problem, size_t tensor) {
    for (const InputSet *set = problem->sets; set; set = set->next)
        if (set->input_sums[tensor] != problem->sets->input_sums[tensor])
            return true;
    return false;
}

static int draws_wanted(const Problem *problem) {
    const Plan *plan = &problem->plan;
    size_t bytes = 1;
    bool has_random_integers = false;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        bytes += problem->tensors[i].bytes;
        has_random_integers |=
            !type_is_float(plan->tensors[i].kernel_type) && depends_on_seed(problem, i);
    }
    return has_random_integers ? (int)fmin(MOST_DRAWS, MOST_BYTES / (double)bytes) : 0;
}

bool extra_draws_prepare(Runner *runner, Problem *problem, int *count, Error *error) {
    int wanted = draws_wanted(problem);
    double until = clock_process_seconds() + MOST_SECONDS, began = clock_now();
    // A busy machine must not thin the draws, so the clock has the longer limit.
    for (*count = 0; *count < wanted && clock_process_seconds() < until &&
                     clock_now() < began + 5 * MOST_SECONDS;
         ++*count)
        if (!problem_switch(runner, problem, extra_draw(runner, *count), error))
            return false;
    return true;
}

bool extra_draws_check(Candidate *candidate, int count, double broken, Error *error) {
    Trial *trial = candidate->trial, extra = trial_make();
    double slack = candidate->budget_slack, errors[MOST_TENSORS], ms;
    memcpy(errors, candidate->errors, sizeof errors);
    candidate->trial = &extra;
    candidate->budget_slack = BUDGET_SLACK;
    bool ran = true;
    for (int i = 0; ran && i < count && extra.status == STATUS_OK; i++) {
        ran = candidate_switch(candidate, extra_draw(candidate->runner, i), error);
        if (ran && extra.status == STATUS_OK)
            candidate_run_checked(candidate, (TimingMode){0}, &ms);
    }
    if (extra.status == STATUS_OK && extra.error > broken)
        trial_fail(&extra, STATUS_WRONG, "the error is %.2g, against %.2g", extra.error,
                   trial->error);
    if (extra.status != STATUS_OK)
        trial_fail(trial, extra.status, "on other values of its integer inputs: %s", extra.message);
    candidate->trial = trial;
    candidate->budget_slack = slack;
    memcpy(candidate->errors, errors, sizeof errors);
    trial_free(&extra);
    return ran;
}
