// What a tuned table depends on, as digests: enough to name what has changed, without the sources.
// Exported files and releases hold fingerprints, so the way that one is made never changes.
#pragma once

#include "core/package/package.h"

// {"spec": {key: digest}, "flags": [...], "sources": {path: digest}, "includes": {path: digest},
// "data": {tensor: digest}}. It leaves out the list of shapes, budgets, and a campaign's inputs.
// A package that has them adds "reached", the includes that only its flags and macros lead to, and
// its "dependencies".
json_t *fingerprint_of(const Package *package);
// A sentence for each difference. Dependencies count only where both have them.
json_t *fingerprint_changes(const json_t *before, const json_t *after);
