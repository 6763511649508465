// One shape's tensors on the device. Several sets of inputs can be swapped into them, and each set
// has the reference's answer.
#pragma once

#include "workers/runner/buffer.h"

// What the tensors that hold data are filled with.
typedef enum { VALUES_OF_SPEC, VALUES_GAUSSIAN, VALUES_HEAVY_TAILED, VALUES_COUNT } Values;
extern const char *const values_names[VALUES_COUNT]; // for messages

// Identifies a set of inputs.
typedef struct {
    int64_t seed;
    Values values;
} Draw;

static inline bool draws_are_equal(Draw a, Draw b) {
    return a.seed == b.seed && a.values == b.values;
}

// Steps a draw through the varied inputs, from the spec's own values on. False after the last.
static inline bool draw_next_varied(Draw *draw) {
    return ++draw->values < VALUES_COUNT;
}

// The arrays here and in a Problem are indexed like the spec's tensors.
typedef struct InputSet {
    Draw draw;
    Buffer initial[MOST_TENSORS];  // of inout tensors; of inputs too, once it has been set aside
    Buffer expected[MOST_TENSORS]; // of outputs and inout tensors, in the reference's types
    Scale scales[MOST_TENSORS];    // of `expected`; a typical value of zero if all of it is zero
    Bits input_sums[MOST_TENSORS];
    Bits own_sum; // of its buffers
    bool is_set_aside;
    bool varies; // some result has more than one value
    struct InputSet *next;
} InputSet;

typedef struct Problem {
    json_t *shape;
    Plan plan;                    // the reference's
    Buffer tensors[MOST_TENSORS]; // shared by candidates; no scratch or set-up outputs
    InputSet *sets;               // most recently used first
    InputSet *current;            // what the tensors hold; NULL for decoys
    struct Problem *next;
} Problem;

// If one of these fails, the spec or the machine is to blame, never a candidate, and the runner
// must exit. The runner caches problems and input sets while they fit in half of the device's
// memory.

// The problem holds the spec's own fills for that seed. The pointer is valid until the next call.
Problem *problem_get(Runner *runner, json_t *shape, int64_t seed, Error *error);
// Puts other inputs at the same addresses.
bool problem_switch(Runner *runner, Problem *problem, Draw draw, Error *error);
// Runs the reference on the Gaussian and heavy-tailed inputs. Call it before loading a candidate,
// which could affect the reference.
bool problem_prepare_varied(Runner *runner, json_t *shape, int64_t seed, Error *error);
// A bit for each data tensor whose checksum is the same as in `other_sums`.
TensorSet problem_unchanging_data(const Problem *problem, const Bits *other_sums);
// Fills those tensors with decoys, until the next switch. The reference has no answer for these.
bool problem_plant_decoys(Runner *runner, Problem *problem, TensorSet tensors, Error *error);
void problems_close(Runner *runner);

// The steps that make a problem's current set of inputs. Only problem.c and these files call them.

// inputs.c: draws or loads every input and inout tensor, and runs the spec's fill program.
bool problem_fill_inputs(Runner *runner, Problem *problem, Error *error);
bool problem_fill_decoys(Runner *runner, Problem *problem, TensorSet tensors, Error *error);
// reference.c: runs the reference, or reads what an earlier runner saved of it.
bool problem_compute_expected(Runner *runner, Problem *problem, Error *error);
// scale.c: finds the scale that a result's errors are relative to. Refuses a reference's result
// that could not tell a right kernel from a wrong one.
bool problem_find_scale(Runner *runner, Problem *problem, size_t tensor, Error *error);

// Runs the reference or the fill once on these tensors, with scratch tensors of its own.
bool problem_run_program(Runner *runner, const Problem *problem, ProgramKind kind, Phase phase,
                         const Buffer *tensors, Error *error);
// Sets each tensor's checksum, or zero for those that are not filled.
bool problem_sum_inputs(Runner *runner, const Problem *problem, Bits *sums, Error *error);
