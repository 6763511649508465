// A finalist's harder checks: other inputs at the same addresses, other shapes, and many runs.
#include "core/plan/accuracy.h"
#include "core/plan/check_runs.h"
#include "core/plan/check_shapes.h"
#include "workers/runner/candidate.h"
#include "workers/runner/extra_draws.h"
#include "workers/runner/repeats.h"
#include "workers/runner/stages.h"

// An output's error on another shape has grown if it is this many times that on the tuned shape.
// An output with few elements has a noisy error, and needs the larger factor.
static const double GROWTH = 2, LARGE_GROWTH = 10;
enum { STEADY_ELEMENTS = 256 };
// An error that grew by LARGE_GROWTH to above this is a bug.
static const double BROKEN = 0.01, BROKEN_IF_APPROXIMATE = 0.25;
enum { SECOND_CHANCES = 8 };
#define LOOSENED "with the least alignment and other strides that the spec allows"

typedef struct {
    Runner *runner;
    const json_t *config;
    json_t *shape;
    Trial *trial;
    bool is_approximate, has_varied_inputs;
    const double *errors; // of each result, on the tuned shape
    int extra_draws;
} Check;

// The result of a check on another shape.
typedef struct {
    Trial trial;
    bool has_grown;       // some output's error
    bool is_steady;       // the output with the worst error has enough elements to trust it
    bool is_intermittent; // some runs were right and some wrong
} ShapeOutcome;

// On other inputs, a greater error than this is a bug.
static double broken_error(const Check *check) {
    return fmax(LARGE_GROWTH * check->trial->error,
                check->is_approximate ? BROKEN_IF_APPROXIMATE : BROKEN);
}

// Returns how many runs passed.
static int run_repeatedly(Candidate *candidate) {
    Runner *runner = candidate->runner;
    int passed = 0;
    double ms;
    Repeats repeats = repeats_begin(runner->project.spec->traits->on_host);
    for (int run = 0; candidate->trial->status == STATUS_OK && repeats_continue(&repeats); run++) {
        // Cold and warm caches make a GPU's warps arrive in different orders.
        TimingMode mode = {.cold = !runner->project.spec->traits->on_host && run % 2,
                           .graph = runner->settings.timing.graph};
        runner_enter_candidate(runner, 0);
        passed += candidate_run_checked(candidate, mode, &ms);
    }
    repeats_end(&repeats);
    return passed;
}

// Runs the reference on all inputs before the kernel can affect it. Sets `unchanging` to the data
// tensors that are the same for every seed.
static Problem *prepare(Check *check, const json_t *listed_shapes, TensorSet *unchanging,
                        Error *error) {
    Runner *runner = check->runner;
    for (size_t i = 0; i < json_array_size(listed_shapes); i++)
        if (!problem_get(runner, json_array_get(listed_shapes, i),
                         fresh_seed(runner->settings.seed, 0), error))
            return NULL;
    if (check->has_varied_inputs &&
        !problem_prepare_varied(runner, check->shape, fresh_seed(runner->settings.seed, 0), error))
        return NULL;
    Bits fresh_sums[MOST_TENSORS];
    Problem *fresh = NULL;
    for (int i = 0; i < FRESH_SEEDS; i++) {
        fresh = problem_get(runner, check->shape, fresh_seed(runner->settings.seed, i), error);
        if (!fresh)
            return NULL;
        memcpy(fresh_sums, fresh->current->input_sums, sizeof fresh_sums);
    }
    if (!extra_draws_prepare(runner, fresh, &check->extra_draws, error))
        return NULL;
    Problem *problem = problem_get(runner, check->shape, runner->settings.seed, error);
    if (problem)
        *unchanging = problem_unchanging_data(problem, fresh_sums);
    return problem;
}

// Tensors from a file or a formula are the same for every seed, so a kernel could cache them and
// never be caught. Its first run therefore gets decoys, and the result of that run is ignored.
static bool check_own_shape(const Check *check, Candidate *candidate, Problem *problem,
                            TensorSet unchanging, Error *error) {
    Runner *runner = check->runner;
    Trial *trial = check->trial;
    bool ran = true;
    runner_enter_candidate(runner, 0);
    if (candidate_load(candidate, runner, problem, check->config, trial) && unchanging)
        ran = problem_plant_decoys(runner, problem, unchanging, error);
    if (ran && trial->status == STATUS_OK && (!unchanging || candidate_follow_inputs(candidate)))
        candidate_run_unchecked(candidate);
    for (int i = 0; ran && i < FRESH_SEEDS && trial->status == STATUS_OK; i++) {
        ran = candidate_switch(candidate,
                               (Draw){fresh_seed(runner->settings.seed, i), VALUES_OF_SPEC}, error);
        if (ran)
            run_repeatedly(candidate);
        if (trial->status != STATUS_OK)
            trial_fail(trial, trial->status, "on fresh inputs at the same addresses: %s",
                       trial->message);
    }
    if (ran && trial->status == STATUS_OK)
        ran = extra_draws_check(candidate, check->extra_draws, broken_error(check), error);
    if (ran && check->has_varied_inputs)
        ran = candidate_measure_varied(candidate, fresh_seed(runner->settings.seed, 0), error);
    json_object_del(trial->details, "tables"); // the search's trial has them
    return ran;
}

static void compare_errors(const Check *check, const Candidate *candidate, ShapeOutcome *outcome) {
    const Plan *plan = &candidate->recipe.plan;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const TensorPlan *tensor = &plan->tensors[i];
        bool is_steady = tensor->elements >= STEADY_ELEMENTS;
        // In a 32- or 64-bit output, most error comes from summing. In a narrower one, it comes
        // from the final rounding.
        double roundings =
            type_size(tensor->type) > 2 ? (is_steady ? 16 : 256) : (is_steady ? 0.5 : 4);
        outcome->has_grown |=
            candidate->errors[i] > fmax(roundings * type_rounding(tensor->type),
                                        check->errors[i] * (is_steady ? GROWTH : LARGE_GROWTH));
        outcome->is_steady |= is_steady && candidate->errors[i] == outcome->trial.error;
    }
}

// Whether a kernel whose first run was wrong gets the same inputs right on another run.
static bool passes_sometimes(const Check *check, Candidate *candidate) {
    Trial *first = candidate->trial;
    bool passed = false;
    for (int run = 0; run < SECOND_CHANCES && !passed && !check->runner->tainted; run++) {
        ShapeOutcome again = {.trial = trial_make()};
        double ms;
        candidate->trial = &again.trial;
        candidate->judged = false;
        memset(candidate->errors, 0, sizeof candidate->errors);
        runner_enter_candidate(check->runner, 0);
        passed = candidate_run_checked(candidate, (TimingMode){0}, &ms);
        compare_errors(check, candidate, &again);
        passed &= !again.has_grown;
        trial_free(&again.trial);
    }
    candidate->trial = first;
    return passed;
}

// Libraries and operators accept these layouts too. They are never timed, since most callers' are
// better aligned.
static void run_loosened(const Check *check, Problem *problem, ShapeOutcome *outcome) {
    Trial *trial = &outcome->trial;
    if (trial->status != STATUS_OK || !spec_allows_other_layouts(check->runner->project.spec))
        return;
    Candidate candidate;
    double ms;
    runner_enter_candidate(check->runner, 0);
    if (candidate_load_loosened(&candidate, check->runner, problem, check->config, trial)) {
        candidate.budget_slack = LARGE_GROWTH;
        candidate_run_checked(&candidate, (TimingMode){0}, &ms);
        compare_errors(check, &candidate, outcome);
    }
    candidate_close(&candidate);
    if (trial->status != STATUS_OK)
        trial_fail(trial, trial->status, LOOSENED ": %s", trial->message);
}

static bool run_on_shape(const Check *check, json_t *shape, ShapeOutcome *outcome, Error *error) {
    Runner *runner = check->runner;
    Problem *problem = problem_get(runner, shape, fresh_seed(runner->settings.seed, 0), error);
    if (!problem)
        return false;
    runner_enter_candidate(runner, 0);
    Candidate candidate;
    if (candidate_open(&candidate, runner, problem, check->config, &outcome->trial)) {
        candidate.budget_slack = LARGE_GROWTH;
        int passed = run_repeatedly(&candidate);
        compare_errors(check, &candidate, outcome);
        if (outcome->trial.status == STATUS_WRONG && runner->has_reported_pass)
            outcome->is_intermittent =
                (passed && !outcome->has_grown) || passes_sometimes(check, &candidate);
    }
    candidate_close(&candidate);
    run_loosened(check, problem, outcome);
    return true;
}

// The inputs are those of the check on the tuned layout, so the error should be the same too.
static bool check_other_layouts(const Check *check, Error *error) {
    Trial *trial = check->trial;
    if (trial->status != STATUS_OK || !spec_allows_other_layouts(check->runner->project.spec))
        return true;
    Problem *problem = problem_get(check->runner, check->shape,
                                   fresh_seed(check->runner->settings.seed, 0), error);
    if (!problem)
        return false;
    ShapeOutcome outcome = {.trial = trial_make()};
    Trial *other = &outcome.trial;
    run_loosened(check, problem, &outcome);
    if (other->status != STATUS_OK)
        trial_fail(trial, other->status, "%s", other->message);
    else if (outcome.has_grown && other->error > fmax(LARGE_GROWTH * trial->error, BROKEN))
        trial_fail(trial, STATUS_WRONG, LOOSENED " the error is %.2g, against %.2g", other->error,
                   trial->error);
    else if (outcome.has_grown)
        trial->error = fmax(trial->error, other->error);
    trial_free(other);
    return true;
}

static bool check_listed_shape(const Check *check, json_t *shape, Error *error) {
    ShapeOutcome outcome = {.trial = trial_make()};
    Trial *other = &outcome.trial, *trial = check->trial;
    bool ran = run_on_shape(check, shape, &outcome, error);
    AUTO_FREE char *text = settings_to_text(shape);
    if (other->status != STATUS_OK)
        trial_fail(trial, other->status, "on the check shape %s: %s", text, other->message);
    else if (outcome.has_grown && other->error > broken_error(check))
        trial_fail(trial, STATUS_WRONG, "on the check shape %s the error is %.2g, against %.2g",
                   text, other->error, trial->error);
    else if (!check->is_approximate &&
             (outcome.has_grown ||
              (outcome.is_steady && error_is_clearly_less(trial->error, other->error))))
        trial->error = fmax(trial->error, other->error);
    trial_free(other);
    return ran;
}

// The kernel, and even the reference, may not support this shape, so a failure here does not fail
// the trial. A race does, since it would affect the tuned shape too.
static bool try_ragged_shape(const Check *check, json_t *shape, Error *error) {
    ShapeOutcome outcome = {.trial = trial_make()};
    Trial *other = &outcome.trial, *trial = check->trial;
    runner_report_pass(check->runner, trial, shape);
    bool ran = run_on_shape(check, shape, &outcome, error);
    AUTO_FREE char *text = settings_to_text(shape);
    if (outcome.has_grown && other->status == STATUS_OK)
        trial_fail(other, STATUS_WRONG, "the error is %.2g, against %.2g", other->error,
                   trial->error);
    if (outcome.is_intermittent)
        trial_fail(trial, STATUS_WRONG,
                   "a race: on the shape %s some runs are right, and in others %s", text,
                   other->message);
    else if (other->status != STATUS_OK)
        trial_keep_to_own_shape(trial, shape, other->message);
    trial_free(other);
    return ran;
}

bool stage_check(Runner *runner, const Job *job, Trial *trial, Error *error) {
    const Project *project = &runner->project;
    const json_t *config = json_array_get(job->configs, 0);
    Candidate candidate;
    Check check = {runner,
                   config,
                   job->shape,
                   trial,
                   config_is_approximate(project->spec, config, job->shape, &project->device),
                   error_inputs_of(project->package, config, job->shape, &project->device) ==
                       INPUTS_VARIED,
                   .errors = candidate.errors};
    bool are_ragged = check_shapes_are_made_up(project->spec);
    // Any report from a sanitizer fails the trial, but a fault on a ragged shape must not. So those
    // are skipped under a sanitizer.
    json_auto_t *shapes =
        are_ragged && runner->sanitizing ? NULL : project_check_shapes(project, config, job->shape);
    TensorSet unchanging = 0;
    Problem *problem = prepare(&check, are_ragged ? NULL : shapes, &unchanging, error);
    if (!problem)
        return false;
    bool ran = check_own_shape(&check, &candidate, problem, unchanging, error);
    // An exported library loads the binary once for all shapes. The check does the same, to catch a
    // kernel that caches a size.
    loaded_release(&candidate.loaded);
    runner->kept = &candidate.loaded;
    ran = ran && check_other_layouts(&check, error);
    for (size_t i = 0;
         ran && i < json_array_size(shapes) && trial->status == STATUS_OK && !trial->own_shape_only;
         i++)
        ran = (are_ragged ? try_ragged_shape
                          : check_listed_shape)(&check, json_array_get(shapes, i), error);
    runner->kept = NULL;
    candidate_close(&candidate);
    return ran;
}
