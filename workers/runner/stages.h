// What a runner does for a job of each stage; docs/measuring.md gives the reasons.
#pragma once

#include "workers/runner/runner.h"

// Sets `results`, which the caller frees either way. Fails only if the inputs or the reference do.
bool stages_run(Runner *runner, const Job *job, Rivals rivals, TrialList *results, Error *error);

// For the stages' own files.

bool stage_search(Runner *runner, const Job *job, Rivals rivals, Trial *trial, Error *error);
bool stage_check(Runner *runner, const Job *job, Trial *trial, Error *error);
bool stage_final(Runner *runner, const Job *job, Trial *trials, Error *error);

// Calls `measure`, and repeats it while the device reports a disturbance: a few times at most, and
// never past `deadline`. Notes the device's state in `details`, and says whether another process
// disturbed the last call. Returns false as soon as `measure` does.
bool measure_undisturbed(Runner *runner, bool (*measure)(void *context), void *context,
                         double deadline, json_t *details, bool *device_was_shared);
