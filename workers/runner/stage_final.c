// The final round: all finalists timed in turn, so that drifting clocks favour none of them.
#include "core/base/clock.h"
#include "core/plan/accuracy.h"
#include "core/plan/energy_bursts.h"
#include "workers/runner/energy_round.h"
#include "workers/runner/stages.h"

enum { FEWEST_ROUNDS = 20, FEWEST_SLOW_ROUNDS = 7, FEWEST_HURRIED_ROUNDS = 3 };
enum { FEWEST_HURRIED_BURSTS = 2 };
enum { FEWEST_BURSTS = 3, FEWEST_CONTENDER_BURSTS = 7, MOST_CLEAR_BURSTS = 11, MOST_BURSTS = 21 };
static const double TOLERANCE = 0.0025, SECONDS_PER_FINALIST = 0.05;
static const double SAME_UNDER_LOAD = 0.01, IN_CONTENTION = 0.04, BURST_TOLERANCE = 0.01;
// While the leader is unclear, the brief timing may go on for this many times as long.
static const double MOST_OVERTIME = 4;
// A run this short would be slowed by reloading its instructions after another finalist ran.
static const double SHORT_RUN_MS = 0.5;

typedef struct {
    Candidate candidate;
    Samples brief, sustained;
    Estimate latest_burst;
} Finalist;

typedef struct {
    Runner *runner;
    double max_error;
    double deadline; // by clock_now; infinity if the job has no limit
    Finalist *finalists;
    size_t count;
    bool load_matters;
} Final;

// `samples` may be NULL, for a run that only warms up.
static bool run(Final *final, size_t index, Samples *samples) {
    Finalist *finalist = &final->finalists[index];
    double ms;
    Error error;
    runner_enter_candidate(final->runner, index);
    return (candidate_run(&finalist->candidate, final->runner->settings.timing, &ms, &error) &&
            (!samples || samples_add(samples, ms, &error))) ||
           candidate_fail(&finalist->candidate, &error);
}

static void shuffle(size_t *order, size_t count, Bits seed) {
    for (size_t i = 0; i < count; i++) {
        size_t other = random_bits(seed, i) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

static bool is_within_budget(const Final *final, size_t index) {
    return final->finalists[index].candidate.trial->error <= final->max_error;
}

// Uses the sustained or the brief times, whichever decide this round.
static Estimate estimate_of(const Final *final, size_t index) {
    const Finalist *finalist = &final->finalists[index];
    return samples_estimate(final->load_matters ? &finalist->sustained : &finalist->brief);
}

// The index of the fastest finalist within the budget, or `count` if there is none.
static size_t find_leader(const Final *final) {
    size_t leader = final->count;
    for (size_t i = 0; i < final->count; i++)
        if (is_within_budget(final, i) &&
            (leader == final->count ||
             estimate_of(final, i).median < estimate_of(final, leader).median))
            leader = i;
    return leader;
}

static bool may_beat_leader(const Final *final, size_t index, size_t leader) {
    return index != leader && is_within_budget(final, index) &&
           race_is_unclear(estimate_of(final, leader), estimate_of(final, index), IN_CONTENTION);
}

static bool lead_is_unclear(const Final *final) {
    size_t leader = find_leader(final);
    for (size_t i = 0; i < final->count; i++)
        if (may_beat_leader(final, i, leader))
            return true;
    return false;
}

static bool run_each_briefly(Final *final, size_t round, bool *settled) {
    AUTO_FREE size_t *order = allocate(final->count, sizeof *order);
    shuffle(order, final->count, round);
    *settled = true;
    for (size_t turn = 0; turn < final->count; turn++) {
        Finalist *finalist = &final->finalists[order[turn]];
        if ((finalist->candidate.sample_ms < SHORT_RUN_MS && !run(final, order[turn], NULL)) ||
            !run(final, order[turn], &finalist->brief))
            return false;
        *settled &= samples_settled(&finalist->brief, FEWEST_ROUNDS, TOLERANCE);
    }
    return true;
}

// Whether each finalist can run once more, and then be verified, before the deadline.
static bool another_round_fits(const Final *final) {
    double ends = clock_now();
    for (size_t i = 0; i < final->count; i++)
        ends += 2 * final->finalists[i].candidate.sample_ms / 1e3;
    return ends < final->deadline;
}

// All finalists keep running while the leader is unclear, so that every median covers the same
// period.
static bool time_briefly(Final *final) {
    double started = clock_now(), until = started + SECONDS_PER_FINALIST * (double) final->count;
    bool settled = false;
    size_t round = 0;
    while (!settled && (round < FEWEST_HURRIED_ROUNDS || clock_now() < until ||
                        (round < FEWEST_SLOW_ROUNDS && another_round_fits(final))))
        if (!run_each_briefly(final, round++, &settled))
            return false;
    until = started + MOST_OVERTIME * (clock_now() - started);
    while (!settled && clock_now() < until && another_round_fits(final) && lead_is_unclear(final))
        if (!run_each_briefly(final, round++, &settled))
            return false;
    return true;
}

// The finalist runs alone, so that its own power draw sets the clocks. The times within one burst
// are correlated, so a burst gives one sample: the median of its second half.
static bool run_burst(Final *final, size_t index, double seconds) {
    Finalist *finalist = &final->finalists[index];
    Samples runs = {0};
    double started = clock_now();
    while (clock_now() + finalist->candidate.sample_ms / 1e3 < started + seconds / 2)
        if (!run(final, index, NULL))
            return false;
    do {
        if (!run(final, index, &runs))
            return false;
    } while (clock_now() < started + seconds && runs.count < MOST_SAMPLES);
    finalist->latest_burst = samples_estimate(&runs);
    finalist->sustained.values[finalist->sustained.count++] = finalist->latest_burst.median;
    return true;
}

// Whether sustained and brief times differ. On a CPU such a difference is noise from other
// processes, and brief runs in turn cancel it best, so the answer is no.
static bool load_changes_times(const Final *final) {
    for (size_t i = 0; i < final->count && !final->runner->project.spec->traits->on_host; i++) {
        Estimate brief = samples_estimate(&final->finalists[i].brief);
        Estimate burst = final->finalists[i].latest_burst;
        if (burst.low > brief.high * (1 + SAME_UNDER_LOAD) ||
            brief.low > burst.high * (1 + SAME_UNDER_LOAD))
            return true;
    }
    return false;
}

static bool needs_another_burst(const Final *final, size_t index) {
    const Samples *bursts = &final->finalists[index].sustained;
    if (bursts->count < FEWEST_BURSTS)
        return true;
    if (!is_within_budget(final, index))
        return false;
    size_t leader = find_leader(final);
    if (index == leader ? lead_is_unclear(final) : may_beat_leader(final, index, leader))
        return true;
    return bursts->count < MOST_CLEAR_BURSTS &&
           estimate_of(final, index).median <
               estimate_of(final, leader).median * (1 + IN_CONTENTION) &&
           !samples_settled(bursts, FEWEST_CONTENDER_BURSTS, BURST_TOLERANCE);
}

// The order reverses on each pass, to cancel drift. Two passes of shorter bursts always run.
static bool time_sustained(Final *final) {
    double burst = final->runner->backend->burst_seconds;
    if (clock_now() + FEWEST_HURRIED_BURSTS * burst * (double) final->count > final->deadline)
        burst /= 2;
    // A GPU that was idle overshoots its power cap at first, so the earlier bursts ran too fast.
    for (size_t i = 0; i < final->count; i++)
        final->finalists[i].sustained.count = 0;
    bool goes_on = true;
    for (size_t pass = 1; goes_on && pass <= MOST_BURSTS; pass++) {
        double started = clock_now();
        for (size_t turn = 0; turn < final->count; turn++) {
            size_t index = pass % 2 ? final->count - 1 - turn : turn;
            if (needs_another_burst(final, index) && !run_burst(final, index, burst))
                return false;
        }
        goes_on =
            pass < FEWEST_HURRIED_BURSTS || clock_now() + (clock_now() - started) < final->deadline;
    }
    return true;
}

// Under a power cap, a brief run's clocks depend on the power that the runs before it drew. So the
// sustained times then decide.
static bool time_all(void *context) {
    Final *final = context;
    final->load_matters = false;
    for (size_t i = 0; i < final->count; i++) {
        final->finalists[i].brief.count = final->finalists[i].sustained.count = 0;
        if (!run_burst(final, i, final->runner->backend->burst_seconds / 2))
            return false;
    }
    if (!time_briefly(final))
        return false;
    final->load_matters = load_changes_times(final);
    return !final->load_matters || time_sustained(final);
}

static void record(const Final *final, const Finalist *finalist, Trial *trial) {
    samples_record(final->load_matters ? &finalist->sustained : &finalist->brief, trial);
    trial->brief_ms = samples_median(&finalist->brief);
    trial->sustained_ms = samples_median(&finalist->sustained);
    trial->ranked_by = final->load_matters ? RANKED_BY_SUSTAINED : RANKED_BY_BRIEF;
}

static bool verify_all(Final *final) {
    for (size_t i = 0; i < final->count; i++) {
        Finalist *finalist = &final->finalists[i];
        double ms;
        runner_enter_candidate(final->runner, i);
        if (!candidate_run_checked(&finalist->candidate, final->runner->settings.timing, &ms))
            return false;
    }
    return true;
}

// Each finalist's first burst of energy must still fit after the timing.
static double timing_deadline(const Runner *runner, size_t count, double deadline) {
    return deadline - (runner_measures_energy(runner)
                           ? (double)count * energy_burst_seconds(ROUGH_ENERGY_SECONDS, 0)
                           : 0);
}

static bool measure_energy(const Final *final, EnergyRound *round, json_t *conditions,
                           bool *was_shared) {
    for (size_t i = 0; i < final->count; i++) {
        round->finalists[i].candidate = &final->finalists[i].candidate;
        round->finalists[i].ms = estimate_of(final, i).median;
    }
    return measure_undisturbed(final->runner, energy_round_measure, round, round->deadline,
                               conditions, was_shared);
}

bool stage_final(Runner *runner, const Job *job, Trial *trials, Error *error) {
    double deadline = job->seconds > 0 ? clock_now() + job->seconds : INFINITY;
    Problem *problem = problem_get(runner, job->shape, runner->settings.seed, error);
    if (!problem)
        return false;
    AUTO_FREE Finalist *finalists = allocate(json_array_size(job->configs), sizeof *finalists);
    Final final = {
        runner, error_budget(runner->project.spec, job->shape, runner->settings.max_error),
        timing_deadline(runner, json_array_size(job->configs), deadline), .finalists = finalists};
    bool passed = true;
    for (; passed && final.count < json_array_size(job->configs); final.count++) {
        runner_enter_candidate(runner, final.count);
        passed = candidate_open(&finalists[final.count].candidate, runner, problem,
                                json_array_get(job->configs, final.count), &trials[final.count]);
    }
    json_auto_t *conditions = json_object();
    bool was_shared = false, with_energy = runner_measures_energy(runner);
    AUTO_FREE EnergyFinalist *metered = allocate(with_energy ? final.count : 0, sizeof *metered);
    EnergyRound round = {metered, final.count, final.max_error, .deadline = deadline};
    passed =
        passed && verify_all(&final) &&
        measure_undisturbed(runner, time_all, &final, final.deadline, conditions, &was_shared) &&
        (!with_energy || measure_energy(&final, &round, conditions, &was_shared)) &&
        verify_all(&final);
    for (size_t i = 0; i < final.count; i++) {
        if (passed) {
            record(&final, &finalists[i], &trials[i]);
            if (with_energy)
                energy_record(&metered[i].energy, &trials[i]);
            json_object_update(trials[i].details, conditions);
            trials[i].device_was_shared = was_shared;
        }
        candidate_close(&finalists[i].candidate);
    }
    return !round.fault.kind || fail(error, round.fault.kind, "%s", round.fault.message);
}
