// One configuration, loaded and bound to a problem. Each function that returns false has put the
// failure in the trial; the caller only stops.
#pragma once

#include "workers/runner/loaded.h"
#include "workers/runner/problem.h"

typedef struct {
    Runner *runner;
    Problem *problem;
    Trial *trial;
    Recipe recipe;
    Buffer own[MOST_TENSORS];             // its scratch tensors and tables
    Bits setup_output_sums[MOST_TENSORS]; // as set-up left them
    Loaded loaded;
    double budget_slack;            // multiplies the outputs' own budgets
    bool judged;                    // its outputs were compared with the reference
    Bits result_sums[MOST_TENSORS]; // of those outputs
    double errors[MOST_TENSORS];    // the worst of each result so far
} Candidate;

// Also runs the set-up, and notes in the trial the tables that it took. The first run must be a
// checked one, which wipes all else that set-up wrote. Close it whether or not it opened.
bool candidate_open(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial);
// The same without the untimed run that host code gets.
bool candidate_load(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial);
void candidate_close(Candidate *candidate);

// These two are for a job of one configuration. They return false, into `error`, only if the inputs
// or the reference fail, and put the candidate's own failure in the trial.

// Puts other inputs at the same addresses. The binary stays loaded, and the tables stay as they
// are, as both do in a program that uses an exported library.
bool candidate_switch(Candidate *candidate, Draw draw, Error *error);
// Raises the trial's error to the worst on Gaussian and on heavy-tailed inputs.
bool candidate_measure_varied(Candidate *candidate, int64_t seed, Error *error);

// Restores the inout tensors, then runs once. Fails into `error`, not into the trial.
bool candidate_run(Candidate *candidate, TimingMode mode, double *ms, Error *error);
// Gives the trial the status that a back end's error stands for. Returns false.
bool candidate_fail(Candidate *candidate, const Error *error);
// Poisons outputs and scratch, and runs once, untimed.
bool candidate_run_unchecked(Candidate *candidate);
// Poisons outputs and scratch, runs once, and inspects.
bool candidate_run_checked(Candidate *candidate, TimingMode mode, double *ms);
// Checks guards, inputs and tables. The first outputs are compared with the reference, which raises
// the trial's errors; later ones must repeat them to the bit, unless the spec's sums are unordered.
bool candidate_inspect(Candidate *candidate);
// Pictures the tensors as the last run left them. A fault in a preview is noted, and fails nothing.
void candidate_note_previews(Candidate *candidate, const json_t *config);
