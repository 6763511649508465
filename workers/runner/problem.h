// One shape's tensors on the device, and the sets of inputs that take turns in them, each with the
// reference's answer.
#pragma once

#include "workers/runner/buffer.h"

// What the tensors that hold data are filled with.
typedef enum { VALUES_OF_SPEC, VALUES_GAUSSIAN, VALUES_HEAVY_TAILED, VALUES_COUNT } Values;

// Names a set of inputs.
typedef struct {
    int64_t seed;
    Values values;
} Draw;

static inline bool draws_are_equal(Draw a, Draw b) {
    return a.seed == b.seed && a.values == b.values;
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
    struct InputSet *next;
} InputSet;

typedef struct Problem {
    json_t *shape;
    Plan plan;                    // the reference's
    Buffer tensors[MOST_TENSORS]; // what candidates read and write; no scratch or tables
    InputSet *sets;               // most recently used first
    InputSet *current;            // what the tensors hold; NULL for decoys
    struct Problem *next;
} Problem;

// A failure of any of these is the spec's or the machine's, never a candidate's, and the runner
// must end. The runner keeps problems and sets while they fit in half of the device's memory.

// The problem holds the spec's own values for that seed, and lasts only until the next call.
Problem *problem_get(Runner *runner, json_t *shape, int64_t seed, Error *error);
// Puts other inputs at the same addresses.
bool problem_switch(Runner *runner, Problem *problem, Draw draw, Error *error);
// Has the reference answer the Gaussian and heavy-tailed inputs, before a candidate is loaded.
bool problem_prepare_varied(Runner *runner, json_t *shape, int64_t seed, Error *error);
// A bit for each tensor of data that holds the same as in the set with these checksums.
uint32_t problem_unchanging_data(const Problem *problem, const Bits *other_sums);
// Gives those tensors values that have no answer, until the next switch.
bool problem_plant_decoys(Runner *runner, Problem *problem, uint32_t tensors, Error *error);
void problems_close(Runner *runner);

// The steps that make a problem's current set of inputs. Only problem.c and these files call them.

// inputs.c: draws or loads every input and inout tensor, and runs the spec's fill program.
bool problem_fill_inputs(Runner *runner, Problem *problem, Error *error);
bool problem_fill_decoys(Runner *runner, Problem *problem, uint32_t tensors, Error *error);
// reference.c: runs the reference, or reads what an earlier runner saved of it.
bool problem_compute_expected(Runner *runner, Problem *problem, Error *error);
// scale.c: finds what one result's errors are measured against, and refuses an unfit reference.
bool problem_find_scale(Runner *runner, Problem *problem, size_t tensor, Error *error);

// Runs the reference or the fill once on these tensors, with scratch tensors of its own.
bool problem_run_program(Runner *runner, const Problem *problem, ProgramKind kind, Phase phase,
                         const Buffer *tensors, Error *error);
// Sets each tensor's checksum, or zero for those that are not filled.
bool problem_sum_inputs(Runner *runner, const Problem *problem, Bits *sums, Error *error);
