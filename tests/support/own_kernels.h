// For the tests of kernels that have host code or are written in Python.
#pragma once

#include "tests/support/harness.h"

// A copy of the example with `changes` merged into its spec, that takes CUTLASS's headers from the
// example's own folder or from python3's packages. Skips the test if neither has them.
const char *cutlass_example(const char *changes);

// The row in which WAY has this value must have that status, and `cause` in its message.
json_t *expect_way(const json_t *rows, const char *way, const char *status, const char *cause);
