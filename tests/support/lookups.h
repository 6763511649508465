// Asks exports of tests/fixtures/grid for configurations. A query is a line of
// tests/fixtures/export/ask.c. `source` is a campaign or "--release=NAME", and `option` may be
// NULL.
#pragma once

#include "tests/support/harness.h"

// Exports a header and a Python module, which must agree, and returns their answers.
const char *ask_exports(const char *source, const char *queries, const char *option);
// Each case is a query and its answer.
void expect_answers(const char *source, const char *option, const char *const (*cases)[2],
                    size_t count);
