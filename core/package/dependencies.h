// What a build depends on outside its package, as digests. A record is {kind: {name: digest}}, with
// null for what was looked for and absent. Campaigns and exported tables keep a record for each
// compiler, as {compiler: record}, so the way that a digest is made never changes.
#pragma once

#include "core/base/json.h"

typedef enum {
    DEPENDENCY_FILE,        // under a folder that the flags or the environment name
    DEPENDENCY_SYSTEM_FILE, // one that the compiler finds by itself
    DEPENDENCY_MODULE,      // of Python, by its dotted name
    DEPENDENCY_PROGRAM,     // by its name in PATH
    DEPENDENCY_VARIABLE,    // "NAME_*" stands for the list of names that begin so
    DEPENDENCY_SEARCH_PATH, // a variable that only says where files are found
    DEPENDENCY_KIND_COUNT,
} DependencyKind;
extern const char *const dependency_keys[];

// Notes how it is now on this machine. Not for modules, which only Python can find.
void dependencies_add(json_t *record, DependencyKind kind, const char *name);
// Notes each variable whose name begins so, and that there is no other.
void dependencies_add_variables(json_t *record, const char *prefix);
// The same names as they are now, without the modules.
json_t *dependencies_now(const json_t *record);
// Whether all but its modules are as they were.
bool dependencies_hold(const json_t *record);

// Machines of one fleet may differ in these: in the system's own files, and in where things lie.
static inline bool dependency_is_of_machine(DependencyKind kind) {
    return kind == DEPENDENCY_SYSTEM_FILE || kind == DEPENDENCY_PROGRAM ||
           kind == DEPENDENCY_SEARCH_PATH;
}

// Appends a sentence for each name of this kind that both records have, with other digests.
void dependencies_list_changes(json_t *changes, DependencyKind kind, const json_t *before,
                               const json_t *after);
// The same for every kind, as one short line; NULL if there is none. The caller frees it.
char *dependencies_describe_change(const json_t *before, const json_t *after, bool same_machine);
// Adds the names that `record` lacks, and returns whether there were any. `more` may be malformed.
bool dependencies_merge(json_t *record, const json_t *more);
