// For the tests of the specs that `init` drafts.
#pragma once

#include "tests/support/harness.h"

// Members that `wanted` leaves out are not compared. "?" stands for a gap, and null for no member.
void expect_draft(const json_t *draft, const char *wanted);
// Merges the changes into the spec at this path.
void fill_in(const char *path, const char *changes);
