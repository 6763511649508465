// Runs the campaigns' search on a recording, and scores what it finds.
#pragma once

#include "core/formats/recording/recording.h"
#include "search/search.h"

typedef struct {
    uint64_t source;
    Point point;
    Outcome outcome;
} Hint;

// Borrows the spec, and owns the hints.
typedef struct {
    const Spec *spec;
    const char *strategy;
    size_t trials, batch;
    double max_error;
    bool frontier;
    Hint *hints;
    size_t hint_count;
    const SearchConstants *constants; // NULL for the usual ones
} Replay;

// The caller frees the trace and the gains.
typedef struct {
    Point *trace;            // in order of evaluation
    double *remaining_gains; // as estimated at each proposal; NaN for the first few
    size_t length;
    double compile_ms; // as recorded, for the whole trace
    // A proposal's time includes that of observing the result before it.
    double mean_proposal_ms, worst_proposal_ms;
} ReplayRun;

// Fails if the prior shares no configuration with the replayed recording.
bool replay_add_prior(Replay *replay, const Spec *prior, uint64_t source, Error *error);
bool replay_run(const Replay *replay, uint64_t seed, ReplayRun *run, Error *error);

// The least time among the points within the error budget; infinity if there is none.
double replay_best_ms(const Spec *spec, const Point *points, size_t count, double max_error);
// The optimum over the best of the points; 0 if none is within the budget.
double replay_score(const Replay *replay, const Point *points, size_t count);
// The mean of that score over the budgets at which the recording's optimum changes.
double replay_frontier_score(const Replay *replay, const Point *points, size_t count);
