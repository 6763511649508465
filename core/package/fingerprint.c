#include "core/package/fingerprint.h"

#include "core/base/base64.h"
#include "core/base/json.h"
#include "core/package/dependencies.h"

static void set_digest(json_t *digests, const char *key, Digest digest) {
    json_object_set_new(digests, key, json_string(digest.hex));
}

static json_t *spec_digests(const Package *package) {
    json_auto_t *pinned = package_pinned_spec(package);
    json_object_del(pinned, "flags");
    json_t *digests = json_object(), *keys = json_object(), *value;
    const char *key;
    json_object_foreach (json_array_get(package->spec->shapes, 0), key, value)
        json_object_set_new(keys, key, json_boolean(json_is_string(value)));
    json_object_set_new(pinned, "shapes", keys);
    json_object_foreach (pinned, key, value)
        set_digest(digests, key, hash_json(value));
    return digests;
}

static bool is_main_source(const Package *package, const char *path) {
    const Spec *spec = package->spec;
    for (size_t i = 0; i < spec->variant_count + PROGRAM_COUNT; i++) {
        const char *source =
            i < PROGRAM_COUNT ? spec->programs[i].source : spec->variants[i - PROGRAM_COUNT].source;
        AUTO_FREE char *key = source ? package_path(package, source) : NULL;
        if (key && string_equal(key, path))
            return true;
    }
    return false;
}

json_t *fingerprint_of(const Package *package) {
    const Spec *spec = package->spec;
    json_t *flags = json_array(), *sources = json_object(), *includes = json_object(),
           *data = json_object(), *reached = package->reach ? json_object() : NULL, *encoded;
    for (const char **flag = spec->programs[PROGRAM_KERNEL].flags; flag && *flag; flag++)
        json_array_append_new(flags, json_string(*flag));
    const char *path;
    json_object_foreach (package->files, path, encoded) {
        AUTO_TEXT Text content = base64_decode(encoded);
        bool is_reached = json_object_get(json_object_get(package->reach, "files"), path);
        set_digest(is_main_source(package, path) ? sources
                   : is_reached                  ? reached
                                                 : includes,
                   path, hash_bytes(content.bytes, content.length));
    }
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].fill.file && !spec->tensors[i].fill.from_inputs)
            json_object_set(data, spec->tensor_names[i],
                            json_object_get(package->tensor_files, spec->tensor_names[i]));
    json_t *dependencies =
        json_object_size(package->dependencies) ? json_deep_copy(package->dependencies) : NULL;
    return json_pack("{so so so so so so* so*}", "spec", spec_digests(package), "flags", flags,
                     "sources", sources, "includes", includes, "data", data, "reached", reached,
                     "dependencies", dependencies);
}

static json_t *as_set(const json_t *strings) {
    json_t *set = json_object(), *item;
    size_t index;
    json_array_foreach (strings, index, item)
        json_object_set_new(set, json_string_value(item), json_true());
    return set;
}

static void list_changed_flags(json_t *changes, const json_t *before, const json_t *after) {
    json_auto_t *old = as_set(before);
    json_auto_t *new = as_set(after);
    list_changed_members(changes, "flag", old, new);
    if (json_equal(old, new) && !json_equal(before, after))
        json_array_append_new(changes, json_string("the order of the flags has changed"));
}

// Other compilers mean other machines, whose own files may differ.
static void list_changed_dependencies(json_t *changes, json_t *before, json_t *after) {
    const char *compiler, *other;
    json_t *old, *new;
    json_object_foreach (before, compiler, old)
        json_object_foreach (after, other, new)
            for (DependencyKind kind = 0; kind < DEPENDENCY_KIND_COUNT; kind++)
                if (kind == DEPENDENCY_FILE ||
                    (string_equal(compiler, other) && !dependency_is_of_machine(kind)))
                    dependencies_list_changes(changes, kind, old, new);
}

json_t *fingerprint_changes(const json_t *before, const json_t *after) {
    static const char *const parts[][2] = {
        {"sources", "source"}, {"includes", "include"}, {"spec", "the spec's"}};
    json_t *changes = json_array(), *digest;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        list_changed_members(changes, parts[i][1], json_object_get(before, parts[i][0]),
                             json_object_get(after, parts[i][0]));
    if (json_object_get(before, "reached") && json_object_get(after, "reached"))
        list_changed_members(changes, "include", json_object_get(before, "reached"),
                             json_object_get(after, "reached"));
    list_changed_flags(changes, json_object_get(before, "flags"), json_object_get(after, "flags"));
    list_changed_dependencies(changes, json_object_get(before, "dependencies"),
                              json_object_get(after, "dependencies"));
    // One side lacks a tensor's file if a campaign's inputs took its place.
    const char *tensor;
    json_object_foreach (json_object_get(before, "data"), tensor, digest) {
        const json_t *now = json_object_get(json_object_get(after, "data"), tensor);
        if (now && !json_equal(digest, now))
            json_array_append_new(changes,
                                  json_sprintf("the file of tensor \"%s\" has changed", tensor));
    }
    return changes;
}
