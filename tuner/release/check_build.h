// How the compiler, flags and includes of this machine, or of a user's build, differ from those
// that a table was tuned with.
#pragma once

#include "export/table/selection.h"
#include "tuner/common/findings.h"

// Also compares what the table's builds read outside the package.
// `compiler` is the build's own, or NULL for the one that tiletune would tune with here.
bool check_compiler(const Selection *table, const Spec *spec, const char *compiler,
                    Findings *findings, Error *error);
// `flags` are the build's, each a word.
void check_flags(const Selection *table, const Package *package, const json_t *flags,
                 Findings *findings);
