#include "tuner/local/pinned.h"

#include "core/package/dependencies.h"
#include "workers/toolchains/python/interpreter.h"

static bool add_modules(json_t *now, const json_t *record, Error *error) {
    json_auto_t *modules = python_modules_now(record, error);
    dependencies_merge(now, modules);
    return modules;
}

static void note(Text *changes, const json_t *record, const json_t *now) {
    AUTO_FREE char *change = dependencies_describe_change(record, now, true);
    if (!change)
        return;
    text_separate(changes, "; ");
    text_add(changes, change);
}

bool pinned_note_changes(const Package *stored, const char *compiler, Text *changes, Error *error) {
    const json_t *record = json_object_get(stored->dependencies, compiler);
    json_auto_t *now = dependencies_now(record);
    if (!add_modules(now, record, error))
        return false;
    note(changes, record, now);
    return true;
}

// Moves what this machine lacks of one kind into a record of its own.
static json_t *take_absent(json_t *now, DependencyKind kind) {
    json_t *members = json_object_get(now, dependency_keys[kind]), *absent = json_object(), *state;
    const char *name;
    void *next;
    json_object_foreach_safe(members, next, name, state) {
        if (json_is_null(state)) {
            json_object_set(absent, name, state);
            json_object_del(members, name);
        }
    }
    return json_pack("{so}", dependency_keys[kind], absent);
}

void pinned_note_changed_files(const Package *stored, Text *changes) {
    const char *compiler, *key = dependency_keys[DEPENDENCY_FILE];
    json_t *record;
    json_object_foreach (stored->dependencies, compiler, record) {
        json_auto_t *files = json_pack("{sO*}", key, json_object_get(record, key));
        json_auto_t *now = dependencies_now(files);
        json_decref(take_absent(now, DEPENDENCY_FILE));
        if (!changes->length)
            note(changes, files, now);
    }
}

// What this machine lacks cannot be compared, so it is a warning and not a change.
static void warn_of_absent(const json_t *record, json_t *now, DependencyKind kind,
                           Findings *findings) {
    json_auto_t *absent = take_absent(now, kind);
    AUTO_FREE char *list = dependencies_describe_change(record, absent, true);
    if (list)
        json_add_note(findings->warnings, "not all that tuning read is on this machine: %s", list);
}

void pinned_check(const json_t *record, PinnedWhere where, Findings *findings) {
    json_auto_t *now = dependencies_now(record);
    Error absent;
    if (!add_modules(now, record, &absent))
        json_add_note(findings->warnings, "the modules were not checked: %s", absent.message);
    if (where == PINNED_OTHER_COMPILER) {
        warn_of_absent(record, now, DEPENDENCY_FILE, findings);
        warn_of_absent(record, now, DEPENDENCY_MODULE, findings);
    } else {
        warn_of_absent(record, now, DEPENDENCY_SYSTEM_FILE, findings);
        warn_of_absent(record, now, DEPENDENCY_PROGRAM, findings);
    }
    for (DependencyKind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++) {
        bool is_setting = kind == DEPENDENCY_VARIABLE || kind == DEPENDENCY_SEARCH_PATH;
        if (where == PINNED_OTHER_COMPILER && (is_setting || dependency_is_of_machine(kind)))
            continue;
        dependencies_list_changes(where == PINNED_USERS_BUILD && is_setting ? findings->warnings
                                                                            : findings->changes,
                                  kind, record, now);
    }
}
