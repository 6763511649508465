// A trial of the search: verify it, then time it. A clear loser gets only two runs. If the
// objective is energy, a trial that is fast enough to win also gets one burst.
#include "core/base/clock.h"
#include "core/plan/accuracy.h"
#include "core/space/shortlist.h"
#include "workers/runner/energy.h"
#include "workers/runner/stages.h"

// A trial has clearly lost to one that is this much faster, unless its error is this much smaller.
static const double CLEARLY_SLOWER = 1.3, CLEARLY_MORE_EXACT = 2;
// A trial just over the bound on the slowdown may be within it in the final round.
static const double NEARLY_AS_FAST = 1.03;

typedef struct {
    Candidate candidate;
    Samples samples;
    double expected_ms, sample_ms, ms_to_beat, deadline;
    Energy energy;
    Error fault; // of the energy counter
} Timing;

static double time_to_beat(Rivals rivals, double error) {
    double ms = INFINITY;
    for (size_t i = 0; i < rivals.count; i++)
        if (CLEARLY_MORE_EXACT * error >= rivals.items[i].error)
            ms = fmin(ms, rivals.items[i].ms);
    return ms;
}

static bool run_once(void *context, double *ms, Error *error) {
    Candidate *candidate = context;
    return candidate_run(candidate, candidate->runner->settings.timing, ms, error);
}

static bool collect(void *context) {
    Timing *timing = context;
    Error error;
    timing->samples.count = 0;
    return samples_collect(&timing->samples, (Timer){run_once, clock_now, &timing->candidate},
                           timing->sample_ms, timing->ms_to_beat, timing->deadline, &error) ||
           candidate_fail(&timing->candidate, &error);
}

static bool verify_and_time(Timing *timing, Rivals rivals) {
    Candidate *candidate = &timing->candidate;
    Runner *runner = candidate->runner;
    Trial *trial = candidate->trial;
    double first, second;
    if (!candidate_run_checked(candidate, runner->settings.timing, &first) ||
        !candidate_run_checked(candidate, runner->settings.timing, &second))
        return false;
    // The lesser of the two, so that one unlucky run does not make a loser.
    timing->expected_ms = fmin(first, second);
    timing->sample_ms = timing->expected_ms * (candidate->sample_ms / second);
    timing->ms_to_beat =
        time_to_beat(rivals, trial->error) * (1 + runner->settings.max_slowdown / 100);
    if (!runner->sanitizing && timing->expected_ms <= CLEARLY_SLOWER * timing->ms_to_beat &&
        !(measure_undisturbed(runner, collect, timing, timing->deadline, trial->details,
                              &trial->device_was_shared) &&
          candidate_inspect(candidate)))
        return false;
    Error error;
    if (!timing->samples.count && !samples_add(&timing->samples, timing->expected_ms, &error))
        return candidate_fail(candidate, &error);
    samples_record(&timing->samples, trial);
    if (timing->samples.count == 1)
        trial->ms_low = trial->ms_high = NAN;
    return true;
}

static bool take_burst(void *context) {
    Timing *timing = context;
    timing->energy = (Energy){0};
    return energy_add_burst(&timing->energy, &timing->candidate, 0, false, &timing->fault) &&
           timing->candidate.trial->status == STATUS_OK;
}

static bool measure_energy(Timing *timing) {
    Candidate *candidate = &timing->candidate;
    Trial *trial = candidate->trial;
    if (!runner_measures_energy(candidate->runner) ||
        trial->ms > NEARLY_AS_FAST * timing->ms_to_beat)
        return true;
    if (!measure_undisturbed(candidate->runner, take_burst, timing, timing->deadline,
                             trial->details, &trial->device_was_shared) ||
        !candidate_inspect(candidate))
        return false;
    energy_record(&timing->energy, trial);
    return true;
}

// Agreeing with a constant proves nothing, so only what the author vouches for may win then.
static bool can_be_judged(const Project *project, const Problem *problem, const json_t *config) {
    if (!project->spec->shortlist_votes || problem->current->varies)
        return true;
    json_auto_t *shortlist = shortlist_for(project->spec, problem->shape, &project->device);
    return json_array_find(shortlist, config) >= 0;
}

bool stage_search(Runner *runner, const Job *job, Rivals rivals, Trial *trial, Error *error) {
    const Project *project = &runner->project;
    const json_t *config = json_array_get(job->configs, 0);
    int64_t seed = runner->settings.seed;
    bool varied =
        error_inputs_of(project->package, config, job->shape, &project->device) == INPUTS_VARIED;
    if (varied && !problem_prepare_varied(runner, job->shape, seed, error))
        return false;
    Problem *problem = problem_get(runner, job->shape, seed, error);
    if (!problem)
        return false;
    if (!can_be_judged(project, problem, config)) {
        trial_fail(trial, STATUS_WRONG,
                   "it is not on the shortlist, and cannot be checked: every result is constant");
        return true;
    }
    runner_enter_candidate(runner, 0);
    // Sampling ends well inside the timeout, which is meant for hangs.
    Timing timing = {.deadline = clock_now() + runner->settings.timeout / 2};
    Candidate *candidate = &timing.candidate;
    bool ran = true;
    // All errors are measured before the timing, since they decide whether the trial has clearly
    // lost.
    if (candidate_open(candidate, runner, problem, config, trial) && varied)
        ran = candidate_measure_varied(candidate, seed, error) &&
              (trial->status != STATUS_OK ||
               candidate_switch(candidate, (Draw){seed, VALUES_OF_SPEC}, error));
    if (ran && trial->status == STATUS_OK && verify_and_time(&timing, rivals) &&
        measure_energy(&timing))
        candidate_note_previews(candidate, config);
    candidate_close(candidate);
    return ran &&
           (!timing.fault.kind || fail(error, timing.fault.kind, "%s", timing.fault.message));
}
