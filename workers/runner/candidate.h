// One configuration, loaded and bound to a problem. A function that returns false has already put
// the failure in the trial, so the caller only has to stop.
#pragma once

#include "workers/runner/chain.h"
#include "workers/runner/problem.h"

typedef struct {
    Runner *runner;
    Problem *problem;
    Trial *trial;
    Recipe recipe;
    // Its scratch tensors and set-up outputs, and those of another type than the problem's.
    Buffer own[MOST_TENSORS];
    Buffer own_initial[MOST_TENSORS]; // of those that are inout
    Bits own_sums[MOST_TENSORS];      // of those that the runs may only read
    Loaded loaded;
    Chain chain;                    // runs in the rotating mode, once it is open
    double sample_ms;               // of the latest run, or of all the runs of a chain
    double budget_slack;            // multiplies the outputs' own budgets
    bool may_vary;                  // "unordered_sums" holds for it
    bool judged;                    // its outputs were compared with the reference
    Bits result_sums[MOST_TENSORS]; // of those outputs
    double errors[MOST_TENSORS];    // the worst of each result so far
} Candidate;

// Also runs the set-up, and adds its outputs to the trial. The first run after this must be a
// checked one, which wipes anything else that set-up wrote. Close the candidate whether or not this
// succeeds.
bool candidate_open(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial);
// The same without the untimed run that host code gets.
bool candidate_load(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial);
// The same again, with the least alignment and the oddest strides that the spec lets a caller use.
bool candidate_load_loosened(Candidate *candidate, Runner *runner, Problem *problem,
                             const json_t *config, Trial *trial);
void candidate_close(Candidate *candidate);
// A tensor's buffer, and an inout tensor's first values: its own, or else the problem's.
const Buffer *candidate_buffer(const Candidate *candidate, size_t tensor);
const Buffer *candidate_initial(const Candidate *candidate, size_t tensor);

// The problem holds other inputs: converts them, and prepares from them, if the plan needs that.
bool candidate_follow_inputs(Candidate *candidate);

// These two are for a job of one configuration. They return false, and set `error`, only if the
// inputs or the reference fail. The candidate's own failure goes in the trial.

// Puts other inputs at the same addresses. The binary stays loaded and the tables stay as they are,
// just as in a program that uses an exported library.
bool candidate_switch(Candidate *candidate, Draw draw, Error *error);
// Raises the trial's error to the worst on Gaussian and on heavy-tailed inputs.
bool candidate_measure_varied(Candidate *candidate, int64_t seed, Error *error);

// Restores the inout tensors, then runs once. In the rotating mode it runs the chain, and `ms` is
// the mean of its runs. A failure sets `error`, and leaves the trial alone.
bool candidate_run(Candidate *candidate, TimingMode mode, double *ms, Error *error);
// Fails the trial with the status that matches a back end's error. Returns false.
bool candidate_fail(Candidate *candidate, const Error *error);
// Fills outputs and scratch with poison (see buffer.h), and runs once, untimed.
bool candidate_run_unchecked(Candidate *candidate);
// The same, but it times the run and then calls candidate_inspect.
bool candidate_run_checked(Candidate *candidate, TimingMode mode, double *ms);
// After a checked run: makes a chain, and runs and checks it once.
bool candidate_chain_runs(Candidate *candidate, bool rotates, double *ms);
// Checks that guards, inputs and set-up outputs are unchanged. The first run's results are compared
// with the reference, which updates the trial's errors. Later runs must give the same bits, unless
// the spec's "unordered_sums" holds.
bool candidate_inspect(Candidate *candidate);
// Draws the previews of the tensors after the last run. If one fails, that is noted, and the trial
// still counts.
void candidate_note_previews(Candidate *candidate, const json_t *config);
