// For the tests that compile or run built-in GPU kernels.
#pragma once

#include "tests/support/harness.h"

bool is_hopper(void);
void need_hopper(void); // or else skips the test

// A copy of a built-in with no shortlist, and with `constraints` added, which semicolons part.
// `settings` change this GPU's default to lie within it, and `changes` are merged into the spec.
const char *built_in_where(const char *name, const char *constraints, const char *settings,
                           const char *changes);

// A campaign's rows. There must be `fewest`, all timed, and each under its own `error_limit`.
json_t *results_within(const char *campaign, size_t fewest, double (*error_limit)(const json_t *));

void expect_sanitized(const char *campaign, const json_t *row, const char *tool);
