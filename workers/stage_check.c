// A finalist's harder checks: other inputs at the same addresses, other shapes, and many runs.
#include "core/accuracy.h"
#include "core/check_shapes.h"
#include "core/clock.h"
#include "workers/candidate.h"
#include "workers/stages.h"

enum { FRESH_SEEDS = 2, FEWEST_RUNS = 3, MOST_RUNS = 32 };
static const double SECONDS_PER_INPUT = 0.015;
// Another shape's error matters only if it is this many times the tuned shape's.
static const double MOST_ERROR_GROWTH = 10, MOST_STEADY_ERROR_GROWTH = 3;
enum { STEADY_ELEMENTS = 256 }; // fewer give a noisy error
// Such an error counts as the trial's, or is a bug if it is over these.
static const double BROKEN = 0.01, BROKEN_IF_APPROXIMATE = 0.25;

typedef struct {
    Runner *runner;
    const json_t *config;
    json_t *shape;
    Trial *trial;
    bool is_approximate, has_varied_inputs;
} Check;

static int64_t fresh_seed(const Runner *runner, int index) {
    return (int64_t)(random_bits((Bits)runner->settings.seed, (Bits)index) >> 33);
}

static Draw fresh_draw(const Runner *runner, int index) {
    return (Draw){fresh_seed(runner, index), VALUES_OF_SPEC};
}

static void run_repeatedly(Candidate *candidate) {
    Runner *runner = candidate->runner;
    double until = clock_now() + SECONDS_PER_INPUT, ms;
    for (int run = 0; candidate->trial->status == STATUS_OK && run < MOST_RUNS &&
                      (run < FEWEST_RUNS || clock_now() < until);
         run++) {
        // Cold and warm caches make a GPU's warps arrive in different orders.
        TimingMode mode = runner->settings.timing;
        mode.cold = !runner->backend->on_host && run % 2;
        runner_enter_candidate(runner, 0);
        candidate_run_checked(candidate, mode, &ms);
    }
}

// The reference answers all the inputs before the kernel has had a chance to affect it. Sets
// `unchanging` to the tensors of data that no seed changes.
static Problem *prepare(const Check *check, const json_t *listed_shapes, uint32_t *unchanging,
                        Error *error) {
    Runner *runner = check->runner;
    for (size_t i = 0; i < json_array_size(listed_shapes); i++)
        if (!problem_get(runner, json_array_get(listed_shapes, i), fresh_seed(runner, 0), error))
            return NULL;
    if (check->has_varied_inputs &&
        !problem_prepare_varied(runner, check->shape, fresh_seed(runner, 0), error))
        return NULL;
    Bits fresh_sums[MOST_TENSORS];
    for (int i = 0; i < FRESH_SEEDS; i++) {
        const Problem *fresh = problem_get(runner, check->shape, fresh_seed(runner, i), error);
        if (!fresh)
            return NULL;
        memcpy(fresh_sums, fresh->current->input_sums, sizeof fresh_sums);
    }
    Problem *problem = problem_get(runner, check->shape, runner->settings.seed, error);
    if (problem)
        *unchanging = problem_unchanging_data(problem, fresh_sums);
    return problem;
}

// Tensors from a file or a formula are the same for every seed. So that a kernel cannot keep what
// it first saw of them, its first run gets decoys, and its result is ignored.
static bool check_own_shape(const Check *check, Candidate *candidate, Problem *problem,
                            uint32_t unchanging, Error *error) {
    Runner *runner = check->runner;
    Trial *trial = check->trial;
    bool ran = true;
    runner_enter_candidate(runner, 0);
    if (candidate_load(candidate, runner, problem, check->config, trial) && unchanging)
        ran = problem_plant_decoys(runner, problem, unchanging, error);
    if (ran && trial->status == STATUS_OK)
        candidate_run_unchecked(candidate);
    for (int i = 0; ran && i < FRESH_SEEDS && trial->status == STATUS_OK; i++) {
        ran = candidate_switch(candidate, fresh_draw(runner, i), error);
        if (ran)
            run_repeatedly(candidate);
        if (trial->status != STATUS_OK)
            trial_fail(trial, trial->status, "on fresh inputs at the same addresses: %s",
                       trial->message);
    }
    if (ran && check->has_varied_inputs)
        ran = candidate_measure_varied(candidate, fresh_seed(runner, 0), error);
    json_object_del(trial->details, "tables"); // the search's trial has them
    return ran;
}

// The most error that another shape can have without being worse than the tuned one.
static double expected_error(const Plan *plan, double tuned_error) {
    double most = 0;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const TensorPlan *tensor = &plan->tensors[i];
        bool steady = tensor->elements >= STEADY_ELEMENTS,
             is_wide = type_size(tensor->kernel_type) > 2;
        double roundings = is_wide ? (steady ? 16 : 256) : (steady ? 1 : 4);
        if (tensor_is_result(&plan->spec->tensors[i]))
            most = fmax(
                most, fmax(roundings * type_rounding(tensor->kernel_type),
                           tuned_error * (steady ? MOST_STEADY_ERROR_GROWTH : MOST_ERROR_GROWTH)));
    }
    return most;
}

// Sets `other` to the trial on that shape, and `grew` if its error is more than expected.
static bool run_on_shape(const Check *check, json_t *shape, Trial *other, bool *grew,
                         Error *error) {
    Runner *runner = check->runner;
    Problem *problem = problem_get(runner, shape, fresh_seed(runner, 0), error);
    if (!problem)
        return false;
    runner_enter_candidate(runner, 0);
    Candidate candidate;
    candidate_open(&candidate, runner, problem, check->config, other);
    candidate.budget_slack = MOST_ERROR_GROWTH;
    run_repeatedly(&candidate);
    candidate_close(&candidate);
    *grew = other->error > expected_error(&problem->plan, check->trial->error);
    return true;
}

static bool check_listed_shape(const Check *check, json_t *shape, Error *error) {
    Trial other = trial_make(), *trial = check->trial;
    bool grew = false;
    bool ran = run_on_shape(check, shape, &other, &grew, error);
    AUTO_FREE char *text = settings_to_text(shape);
    if (other.status != STATUS_OK)
        trial_fail(trial, other.status, "on the check shape %s: %s", text, other.message);
    else if (grew && other.error > fmax(MOST_ERROR_GROWTH * trial->error,
                                        check->is_approximate ? BROKEN_IF_APPROXIMATE : BROKEN))
        trial_fail(trial, STATUS_WRONG, "on the check shape %s the error is %.2g, against %.2g",
                   text, other.error, trial->error);
    else if (grew && !check->is_approximate)
        trial->error = other.error;
    trial_free(&other);
    return ran;
}

// Nobody promised that the kernel, or even the reference, works on this shape.
static bool try_ragged_shape(const Check *check, json_t *shape, Error *error) {
    Trial other = trial_make(), *trial = check->trial;
    bool grew = false;
    runner_report_pass(check->runner, trial, shape);
    bool ran = run_on_shape(check, shape, &other, &grew, error);
    if (grew && other.status == STATUS_OK)
        trial_fail(&other, STATUS_WRONG, "the error is %.2g, against %.2g", other.error,
                   trial->error);
    if (other.status != STATUS_OK)
        trial_keep_to_own_shape(trial, shape, other.message);
    trial_free(&other);
    return ran;
}

bool stage_check(Runner *runner, const Job *job, Trial *trial, Error *error) {
    const Project *project = &runner->project;
    const json_t *config = json_array_get(job->configs, 0);
    Check check = {runner,
                   config,
                   job->shape,
                   trial,
                   config_is_approximate(project->spec, config, job->shape, &project->device),
                   error_inputs_of(project->package, config, job->shape, &project->device) ==
                       INPUTS_VARIED};
    bool are_ragged = check_shapes_are_made_up(project->spec);
    // A sanitizer's report is about the trial, and a ragged shape's faults are not the trial's.
    json_auto_t *shapes =
        are_ragged && runner->sanitizing ? NULL : project_check_shapes(project, config, job->shape);
    uint32_t unchanging = 0;
    Problem *problem = prepare(&check, are_ragged ? NULL : shapes, &unchanging, error);
    if (!problem)
        return false;
    Candidate candidate;
    bool ran = check_own_shape(&check, &candidate, problem, unchanging, error);
    // A library serves every shape from one load, so a size that the kernel keeps must show.
    runner->kept = &candidate.loaded;
    for (size_t i = 0; ran && i < json_array_size(shapes) && trial->status == STATUS_OK &&
                       !json_object_get(trial->details, "own_shape_only");
         i++)
        ran = (are_ragged ? try_ragged_shape
                          : check_listed_shape)(&check, json_array_get(shapes, i), error);
    runner->kept = NULL;
    candidate_close(&candidate);
    return ran;
}
