// The energy of one run: the device's mean power while the kernel runs back to back, times the mean
// time of those runs. docs/energy.md gives the reasons.
#pragma once

#include "workers/runner/candidate.h"
#include "workers/runner/samples.h"

// One configuration's bursts.
typedef struct {
    Samples joules, lows, highs, watts;
    double busy_share; // of the latest: the kernel's time over the whole
} Energy;

static inline bool runner_measures_energy(const Runner *runner) {
    return runner->settings.objective == METRIC_ENERGY && !runner->sanitizing;
}

// Fails, with ERROR_ENVIRONMENT, if the runner is to measure energy and its device cannot.
bool energy_check_counter(const Runner *runner, Error *error);
// Adds one burst, after a checked run. `place` is the candidate's in its job. Returns false only if
// the counter fails; the candidate's own failure goes in its trial.
bool energy_add_burst(Energy *energy, Candidate *candidate, size_t place, bool is_precise,
                      Error *error);
Estimate energy_estimate(const Energy *energy); // needs a burst
void energy_record(const Energy *energy, Trial *trial);
