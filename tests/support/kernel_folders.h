// Folders of kernels, for the tests of sets.
#pragma once

#include "tests/support/harness.h"

// Adds tests/fixtures/listed under this name, with these changes, and returns the folder. The
// kernel has no faults. Its shortlist takes about 2 ms, and PAUSE=200 is several times faster.
const char *folder_with_kernel(const char *folder, const char *name, const char *changes);
// The kernel's entry for the first device in a set's summary.
json_t *summary_of_kernel(const json_t *summary, const char *name);
