// A finalist's harder checks: fresh inputs, the spec's check shapes, and many runs of each.
#include "core/clock.h"
#include "workers/candidate.h"
#include "workers/stages.h"

enum { FRESH_SEEDS = 2, FEWEST_RUNS = 3, MOST_RUNS = 32 };
static const double SECONDS_PER_INPUT = 0.015;
// A check shape's error matters only if it is over the spec's budget and this many times the tuned
// shape's. It then counts as the trial's error, or makes it wrong if it is as many times the
// budget.
static const double MOST_ERROR_GROWTH = 10;

static int64_t fresh_seed(const Runner *runner, int index) {
    return (int64_t)(random_bits((Bits)runner->settings.seed, (Bits)index) >> 33);
}

static bool run_repeatedly(Runner *runner, const json_t *config, json_t *shape, int64_t seed,
                           Trial *trial, Error *error) {
    Problem *problem = problem_get(runner, shape, seed, error);
    if (!problem)
        return false;
    runner_enter_candidate(runner, 0);
    Candidate candidate;
    bool sound = candidate_open(&candidate, runner, problem, config, trial);
    double until = clock_now() + SECONDS_PER_INPUT, ms;
    for (int run = 0; sound && run < MOST_RUNS && (run < FEWEST_RUNS || clock_now() < until);
         run++) {
        // Cold and warm caches make a GPU's warps arrive in different orders.
        TimingMode mode = runner->settings.timing;
        mode.cold = !runner->backend->on_host && run % 2;
        runner_enter_candidate(runner, 0);
        sound = candidate_run_checked(&candidate, mode, &ms);
    }
    candidate_close(&candidate);
    json_object_del(trial->details, "tables"); // only those of the campaign's own inputs are kept
    return true;
}

static bool check_other_shape(Runner *runner, const json_t *config, json_t *shape, Trial *trial,
                              Error *error) {
    Trial other = trial_make();
    bool ran = run_repeatedly(runner, config, shape, fresh_seed(runner, 0), &other, error);
    AUTO_FREE char *text = settings_to_text(shape);
    double budget = runner->project.spec->max_error;
    bool grew = other.error > fmax(budget, MOST_ERROR_GROWTH * trial->error);
    if (other.status != STATUS_OK) {
        trial_fail(trial, other.status, "on the check shape %s: %s", text, other.message);
    } else if (grew && other.error > MOST_ERROR_GROWTH * budget) {
        trial_fail(trial, STATUS_WRONG, "on the check shape %s the error is %.2g, against %.2g",
                   text, other.error, trial->error);
    } else if (grew) {
        trial->error = other.error;
    }
    trial_free(&other);
    return ran;
}

bool stage_check(Runner *runner, const Job *job, Trial *trial, Error *error) {
    const json_t *config = json_array_get(job->configs, 0);
    for (int i = 0; i < FRESH_SEEDS && trial->status == STATUS_OK; i++) {
        if (!run_repeatedly(runner, config, job->shape, fresh_seed(runner, i), trial, error))
            return false;
        if (trial->status != STATUS_OK)
            trial_fail(trial, trial->status, "on fresh inputs: %s", trial->message);
    }
    json_auto_t *shapes = project_check_shapes(&runner->project, config, job->shape);
    for (size_t i = 0; i < json_array_size(shapes) && trial->status == STATUS_OK; i++)
        if (!check_other_shape(runner, config, json_array_get(shapes, i), trial, error))
            return false;
    return true;
}
