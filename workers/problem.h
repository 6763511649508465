// The inputs for one shape and seed, on the device, with the reference's answer to them.
#pragma once

#include "workers/buffer.h"

// The arrays are indexed like the spec's tensors.
typedef struct Problem {
    json_t *shape;
    int64_t seed;
    Plan plan;                     // the reference's
    Buffer tensors[MOST_TENSORS];  // what candidates read and write; no scratch or tables
    Buffer initial[MOST_TENSORS];  // of inout tensors
    Buffer expected[MOST_TENSORS]; // of outputs and inout tensors, in the reference's types
    double typical[MOST_TENSORS];  // the root mean square of `expected`, or the floor
    Bits input_sums[MOST_TENSORS];
    size_t bytes;
    struct Problem *next;
} Problem;

// The runner keeps problems while they fit in half of the device's memory, so the result lasts
// only until the next call. A failure is the spec's or the machine's, never a candidate's.
Problem *problem_get(Runner *runner, json_t *shape, int64_t seed, Error *error);
void problems_close(Runner *runner);

// How to compare a result tensor, which holds `type`, with the reference's.
Comparison problem_comparison(const Problem *problem, size_t tensor, const void *output,
                              ElementType type);
