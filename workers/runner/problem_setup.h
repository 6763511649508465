// The steps that make a problem's current set of inputs.
#pragma once

#include "workers/runner/problem.h"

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
