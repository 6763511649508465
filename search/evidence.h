// All that a search knows, which its strategy reads and never changes. Lists only grow, except for
// the pending points.
#pragma once

#include "search/compiler_reports.h"
#include "search/point_set.h"

enum { LEADERS = 8 };

typedef struct {
    Point point;
    Outcome outcome;
} Observation;

// One with so many registers that the largest blocks cannot start.
typedef struct {
    Point binary;
    float registers;
} LargeBinary;

// Results from one shape and device, in the order they came.
typedef struct {
    uint64_t id;
    Observation *items;
    size_t count;
} Source;

typedef struct {
    const Space *space;
    SearchSettings settings;
    PointSet seen;            // proposed or observed
    PointSet binaries;        // compiled or being compiled; see evidence_binary_of
    PointSet broken_binaries; // those that did not compile
    LargeBinary *large_binaries;
    size_t large_binary_count;
    CompilerReports reports; // the hints' too
    Point *pending;          // proposed and not yet observed, oldest first
    size_t pending_count;
    Source own;
    Source others[MOST_HINT_SOURCES];
    size_t other_count;
    double least_error, most_error; // of the sound results; infinite before the first
    Outcome *front;                 // the speed-error frontier so far
    size_t front_count, trials_without_gain;
    double leaders[LEADERS]; // the least times within the error budget, in rising order
    size_t leader_count;
    double slowest; // within the error budget
} Evidence;

static inline bool outcome_is_sound(Outcome outcome) {
    return outcome.ms > 0;
}

// Borrows the space.
Evidence evidence_make(const Space *space, SearchSettings settings);
void evidence_free(Evidence *evidence);
void evidence_add_result(Evidence *evidence, Point point, Outcome outcome);
void evidence_add_hint(Evidence *evidence, uint64_t source, Point point, Outcome outcome);

// The error budget that the next proposal should aim at. It sweeps the range of errors when the
// whole frontier is sought.
double evidence_aim(const Evidence *evidence);
// Equal for points that differ only in parameters that the binary does not depend on.
Point evidence_binary_of(const Evidence *evidence, Point point);
// Whether the point is valid, and neither proposed nor observed.
bool evidence_is_open(const Evidence *evidence, Point point, bool *open, Error *error);
// Whether the point is sure to fail: its binary did not compile, or its launch does not fit the
// device. `planned` are its main_launch_facts.
bool evidence_is_doomed(const Evidence *evidence, Point point, LaunchFacts planned);
// Fills `best` with at most `most` sound results and returns how many: those within the budget,
// fastest first, then the others, most accurate first.
size_t source_best(const Source *source, double max_error, size_t most, Observation *best);
