// The final round: all finalists timed in turn, so that drifting clocks favour none of them.
#include "core/clock.h"
#include "workers/candidate.h"
#include "workers/samples.h"
#include "workers/stages.h"

enum { FEWEST_ROUNDS = 20, FEWEST_SLOW_ROUNDS = 5 };
static const double TOLERANCE = 0.0025, SECONDS_PER_FINALIST = 0.1, SAME_UNDER_LOAD = 0.01;
// A run this short would show the cost of fetching its code after another finalist ran.
static const double SHORT_RUN_MS = 0.5;

typedef struct {
    Candidate candidate;
    Samples brief, sustained;
    double latest_ms;
} Finalist;

typedef struct {
    Runner *runner;
    Finalist *finalists;
    size_t count;
} Final;

// `samples` may be NULL, for a run that only warms up.
static bool run(Final *final, size_t index, Samples *samples) {
    Finalist *finalist = &final->finalists[index];
    Error error;
    runner_enter_candidate(final->runner, index);
    return (candidate_run(&finalist->candidate, final->runner->settings.timing,
                          &finalist->latest_ms, &error) &&
            (!samples || samples_add(samples, finalist->latest_ms, &error))) ||
           candidate_fail(&finalist->candidate, &error);
}

static void shuffle(size_t *order, size_t count, Bits seed) {
    for (size_t i = 0; i < count; i++) {
        size_t other = random_bits(seed, i) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static bool time_briefly(Final *final) {
    AUTO_FREE size_t *order = allocate(final->count, sizeof *order);
    double until = clock_now() + SECONDS_PER_FINALIST * (double) final->count;
    bool settled = false;
    for (size_t round = 0; !settled && (round < FEWEST_SLOW_ROUNDS || clock_now() < until);
         round++) {
        shuffle(order, final->count, round);
        settled = true;
        for (size_t turn = 0; turn < final->count; turn++) {
            Finalist *finalist = &final->finalists[order[turn]];
            if ((finalist->latest_ms < SHORT_RUN_MS && !run(final, order[turn], NULL)) ||
                !run(final, order[turn], &finalist->brief))
                return false;
            settled &= samples_settled(&finalist->brief, FEWEST_ROUNDS, TOLERANCE);
        }
    }
    return true;
}

// Each finalist runs alone for long enough that its own power draw sets the clocks. Only the second
// half of a burst counts.
static bool time_sustained(Final *final, bool second_pass) {
    double length = final->runner->backend->burst_seconds;
    for (size_t turn = 0; turn < final->count; turn++) {
        size_t index = second_pass ? final->count - 1 - turn : turn;
        Samples *samples = &final->finalists[index].sustained;
        double started = clock_now();
        while (clock_now() + final->finalists[index].latest_ms / 1e3 < started + length / 2)
            if (!run(final, index, NULL))
                return false;
        size_t share = second_pass ? MOST_SAMPLES : MOST_SAMPLES / 2;
        do {
            if (!run(final, index, samples))
                return false;
        } while (clock_now() < started + length && samples->count < share);
    }
    return true;
}

static bool load_changes_times(const Final *final) {
    for (size_t i = 0; i < final->count; i++) {
        const Finalist *finalist = &final->finalists[i];
        double ratio = samples_estimate(&finalist->sustained).median /
                       samples_estimate(&finalist->brief).median;
        if (fabs(ratio - 1) > SAME_UNDER_LOAD)
            return true;
    }
    return false;
}

// Where load matters, a second pass in the reverse order cancels a steady drift.
static bool time_all(void *context) {
    Final *final = context;
    for (size_t i = 0; i < final->count; i++)
        final->finalists[i].brief.count = final->finalists[i].sustained.count = 0;
    return time_sustained(final, false) && time_briefly(final) &&
           (!load_changes_times(final) || time_sustained(final, true));
}

static bool verify_all(Final *final) {
    for (size_t i = 0; i < final->count; i++) {
        Finalist *finalist = &final->finalists[i];
        runner_enter_candidate(final->runner, i);
        if (!candidate_run_checked(&finalist->candidate, final->runner->settings.timing,
                                   &finalist->latest_ms))
            return false;
    }
    return true;
}

bool stage_final(Runner *runner, const Job *job, Trial *trials, Error *error) {
    Problem *problem = problem_get(runner, job->shape, runner->settings.seed, error);
    if (!problem)
        return false;
    AUTO_FREE Finalist *finalists = allocate(json_array_size(job->configs), sizeof *finalists);
    Final final = {runner, finalists, 0};
    bool sound = true;
    for (; sound && final.count < json_array_size(job->configs); final.count++) {
        runner_enter_candidate(runner, final.count);
        sound = candidate_open(&finalists[final.count].candidate, runner, problem,
                               json_array_get(job->configs, final.count), &trials[final.count]);
    }
    json_auto_t *conditions = json_object();
    sound = sound && verify_all(&final) &&
            measure_undisturbed(runner, time_all, &final, INFINITY, conditions) &&
            verify_all(&final);
    for (size_t i = 0; i < final.count; i++) {
        if (sound) {
            samples_record(&finalists[i].sustained, &trials[i]);
            trials[i].sustained_ms = trials[i].ms;
            samples_record(&finalists[i].brief, &trials[i]);
            json_object_update(trials[i].details, conditions);
        }
        candidate_close(&finalists[i].candidate);
    }
    return true;
}
