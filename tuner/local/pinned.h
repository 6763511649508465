// Compares what a campaign's builds read outside its package with what this machine has now.
#pragma once

#include "core/package/package.h"
#include "tuner/common/findings.h"

// For resuming: appends what has changed of the record of this compiler.
bool pinned_note_changes(const Package *stored, const char *compiler, Text *changes, Error *error);
// The same on a machine that does not itself compile, so only for the files that it has too.
void pinned_note_changed_files(const Package *stored, Text *changes);

typedef enum {
    PINNED_SAME_COMPILER,
    PINNED_USERS_BUILD,    // the same version, in a build with surroundings of its own
    PINNED_OTHER_COMPILER, // or none: the record is of another machine
} PinnedWhere;

// For `check`, of one record in a table.
void pinned_check(const json_t *record, PinnedWhere where, Findings *findings);
