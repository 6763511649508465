// Campaigns for a fleet under test, and what must hold of them afterwards.
#pragma once

#include "tests/support/fleet.h"

// A made-up recording of `count` configurations, in which X takes X + 1 ms.
const char *made_recording(int count);
// A kernel in C whose configurations are X = 0 to `count` - 1, on the shapes n=1 and n=2 or only
// the first. It copies its input, after `statement`, in which `setting("NAME")` is a number from
// the environment, or 0.
const char *made_kernel(int count, bool two_shapes, const char *statement);

json_t *campaign_status(const char *name);
// Waits until it has at least that many trials, and returns how many.
json_int_t wait_for_trials(const char *name, json_int_t count);
// Waits for its end, which must be with this exit status, and returns its status.
json_t *wait_for_end(const char *name, int exit_status);
// The first column of the first row, which must be JSON.
json_t *query(const char *statement);

// The campaign must have exactly `count` configurations with one result each, and among them every
// result that these workers, run with --verbose, were told is stored. Returns how many those are.
size_t expect_nothing_lost(const char *name, size_t count, const Run *workers, size_t worker_count);
