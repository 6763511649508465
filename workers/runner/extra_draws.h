// Lengths, offsets and indices steer a kernel's branches, and a fault may need one value in one
// place. So a finalist with random integer inputs is also run on many more draws.
#pragma once

#include "workers/runner/candidate.h"

// Runs the reference on them, and sets `count` to how many there are. It is 0 for most kernels. The
// problem must already have several draws.
bool extra_draws_prepare(Runner *runner, Problem *problem, int *count, Error *error);
// Fails the trial if a run fails, or if its error is over `broken`. Lesser errors are not counted,
// since the worst of many would make this kernel look less exact than one with fewer draws.
bool extra_draws_check(Candidate *candidate, int count, double broken, Error *error);
