#include "core/package/dependencies.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/base/process.h"
#include "core/formats/compiler_flags.h"
#include "core/package/file_store.h"

const char *const dependency_keys[] = {"files",     "system_files", "modules", "programs",
                                       "variables", "search_paths", NULL};
static const char *const nouns[] = {"file", "file", "module", "program", "variable", "variable"};

static json_t *hash_file(const char *path) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE Hasher *hasher = hasher_new();
    char block[65536];
    ssize_t length;
    while ((length = read(file, block, sizeof block)) > 0)
        hasher_add(hasher, block, (size_t)length);
    return length == 0 ? json_string(hasher_digest(hasher).hex) : json_null();
}

// Each build of a campaign names the same files, so their digests are remembered. A file that was
// just written is not, since a second write may leave its times as they are.
static json_t *file_state(const char *path) {
    enum { SETTLING_SECONDS = 2 };
    static _Thread_local json_t *remembered;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return json_null();
    if (status.st_ctime + SETTLING_SECONDS >= time(NULL))
        return hash_file(path);
    AUTO_FREE char *version = string_printf(
        "%s %ju %jd %jd.%ld", path, (uintmax_t)status.st_ino, (intmax_t)status.st_size,
        (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    remembered = remembered ? remembered : json_object();
    if (!json_object_get(remembered, version))
        json_object_set_new_nocheck(remembered, version, hash_file(path));
    return json_incref(json_object_get(remembered, version));
}

static json_t *program_state(const char *name) {
    Error absent;
    AUTO_FREE char *path = program_find(name, &absent);
    return path ? file_state(path) : json_null();
}

// Results name the compiler's version already, so "cc", "gcc" and "ccache gcc" are one command.
// Flags are not, and nor is a wrapper, which may add some.
static json_t *c_compiler_state(void) {
    json_auto_t *words = c_compiler_words(), *steering = json_array();
    size_t index;
    json_t *word;
    json_array_foreach (words, index, word) {
        Error absent;
        AUTO_FREE char *path = program_find(json_string_value(word), &absent);
        AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
        if (!real)
            json_array_append_new(steering, json_printable(json_string_value(word)));
        else if (!string_starts_with(real, "/usr/bin/") && !string_starts_with(real, "/usr/lib/"))
            json_array_append_new(steering, file_state(real));
    }
    return json_array_size(steering) ? json_string(hash_json(steering).hex) : json_null();
}

// Those that say where caches go, or what is printed, cannot change the code.
static json_t *variables_starting_with(const char *prefix) {
    json_t *names = json_object();
    for (char **setting = environ; *setting; setting++) {
        AUTO_FREE char *name = string_copy_part(*setting, strcspn(*setting, "="));
        bool steers = string_starts_with(name, prefix) && environment_value(name);
        for (const char *const *part = NAMES("CACHE", "HOME", "DUMP", "PRINT"); *part; part++)
            steers &= !strstr(name, *part);
        if (steers)
            json_object_set_new(names, name, json_true());
    }
    return names;
}

static json_t *variable_state(const char *name) {
    if (string_equal(name, "CC"))
        return c_compiler_state();
    if (strchr(name, '*')) {
        AUTO_FREE char *prefix = string_copy_part(name, strcspn(name, "*"));
        json_auto_t *names = variables_starting_with(prefix);
        return json_string(hash_json(names).hex);
    }
    const char *value = environment_value(name);
    return value ? json_string(hash_bytes(value, strlen(value)).hex) : json_null();
}

static bool is_path(DependencyKind kind) {
    return kind == DEPENDENCY_FILE || kind == DEPENDENCY_SYSTEM_FILE;
}

static json_t *state_of(DependencyKind kind, const char *name) {
    return is_path(kind)                ? file_state(name)
           : kind == DEPENDENCY_PROGRAM ? program_state(name)
                                        : variable_state(name);
}

// Paths are absolute. One that is not UTF-8 is kept in base64, which then starts with no slash.
static char *name_of(DependencyKind kind, const char *key) {
    json_auto_t *encoded = is_path(kind) && *key != '/' ? json_string(key) : NULL;
    Text name = encoded ? base64_decode(encoded) : (Text){0};
    if (!encoded)
        text_add(&name, key);
    return text_take(&name);
}

void dependencies_add(json_t *record, DependencyKind kind, const char *name) {
    json_auto_t *key = json_string(name);
    if (!key && is_path(kind))
        key = base64_encode(&(Text){(char *)name, strlen(name), 0});
    json_t *members = key ? json_member_made(record, dependency_keys[kind], json_object) : NULL;
    if (members && !json_object_get(members, json_string_value(key)))
        json_object_set_new(members, json_string_value(key), state_of(kind, name));
}

void dependencies_add_variables(json_t *record, const char *prefix) {
    AUTO_FREE char *pattern = string_printf("%s*", prefix);
    json_auto_t *set = variables_starting_with(prefix);
    AUTO_FREE const char **names = json_names(set);
    dependencies_add(record, DEPENDENCY_VARIABLE, pattern);
    for (const char **name = names; *name; name++)
        dependencies_add(record, DEPENDENCY_VARIABLE, *name);
}

json_t *dependencies_now(const json_t *record) {
    json_t *now = json_object(), *unused;
    for (DependencyKind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++) {
        const char *key;
        json_object_foreach (json_object_get(record, dependency_keys[kind]), key, unused) {
            AUTO_FREE char *name = name_of(kind, key);
            if (kind != DEPENDENCY_MODULE)
                dependencies_add(now, kind, name);
        }
    }
    return now;
}

bool dependencies_hold(const json_t *record) {
    json_auto_t *now = dependencies_now(record);
    AUTO_FREE char *change = dependencies_describe_change(record, now, true);
    return !change;
}

void dependencies_list_changes(json_t *changes, DependencyKind kind, const json_t *before,
                               const json_t *after) {
    const char *key;
    json_t *old;
    json_object_foreach (json_object_get(before, dependency_keys[kind]), key, old) {
        const json_t *new = json_object_get(json_object_get(after, dependency_keys[kind]), key);
        if (!new || json_equal(old, new))
            continue;
        AUTO_FREE char *name = name_of(kind, key);
        if (kind == DEPENDENCY_VARIABLE && string_equal(name, "CC"))
            json_add_note(changes, "the compiler command, \"CC\", has changed");
        else
            json_add_note(changes, "%s \"%s\" %s", nouns[kind], name,
                          json_is_null(old)   ? "is new"
                          : json_is_null(new) ? "is gone"
                                              : "has changed");
    }
}

char *dependencies_describe_change(const json_t *before, const json_t *after, bool same_machine) {
    enum { MOST_NAMED = 5 };
    json_auto_t *changes = json_array();
    for (DependencyKind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++)
        if (same_machine || !dependency_is_of_machine(kind))
            dependencies_list_changes(changes, kind, before, after);
    Text line = {0};
    size_t count = json_array_size(changes);
    for (size_t i = 0; i < count && i < MOST_NAMED; i++) {
        text_separate(&line, "; ");
        text_add(&line, json_string_value(json_array_get(changes, i)));
    }
    if (count > MOST_NAMED)
        text_printf(&line, "; and %zu more", count - MOST_NAMED);
    return line.bytes;
}

bool dependencies_merge(json_t *record, const json_t *more) {
    bool grew = false;
    for (const char *const *kind = dependency_keys; *kind; kind++) {
        const char *name;
        json_t *state;
        json_object_foreach (json_object_get(more, *kind), name, state) {
            bool is_valid = json_is_null(state) ||
                            (json_is_string(state) && is_digest(json_string_value(state)));
            if (is_valid && !json_object_get(json_object_get(record, *kind), name))
                grew |= !json_object_set(json_member_made(record, *kind, json_object), name, state);
        }
    }
    return grew;
}
