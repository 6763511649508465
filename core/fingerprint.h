// What a tuned table depends on, as digests: enough to name what has changed, without the sources.
// Exported files and releases hold fingerprints, so the way that one is made never changes.
#pragma once

#include "core/package.h"

// {"spec": {key: digest}, "flags": [...], "sources": {path: digest}, "includes": {path: digest},
// "data": {tensor: digest}}. It leaves out the list of shapes, budgets, and a campaign's inputs.
// A package that has them adds "reached", the includes that only its flags and macros lead to, and
// its "dependencies".
json_t *fingerprint_of(const Package *package);
// A sentence for each difference. Dependencies count only where both have them.
json_t *fingerprint_changes(const json_t *before, const json_t *after);
// Appends a sentence for each member that differs between two objects. `what` is their kind.
void list_changed_members(json_t *changes, const char *what, const json_t *before,
                          const json_t *after);
