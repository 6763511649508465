// A package's sources: finding them, what they mention, and writing them out again.
#include <stdlib.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/formats/python_scan.h"
#include "core/formats/source_scan.h"
#include "core/package/overrides.h"
#include "core/package/package.h"
#include "core/spec/toolchain.h"

char *package_path(const Package *package, const char *path) {
    if (path[0] != '/')
        return path_normalise(path);
    AUTO_TEXT Text relative = {0};
    for (const char *next = package->folder; *next; next++)
        if (*next == '/' && next[1])
            text_add(&relative, "../");
    text_add(&relative, path + 1);
    return path_normalise(text_string(&relative));
}

// Where to look, in order; relative to the spec's folder, or absolute. `first` may be NULL.
static json_t *places_from(const Package *package, const char *first, const char *path) {
    json_t *places = json_array();
    for (ptrdiff_t i = first ? -1 : 0; i < 0 || package->spec->include_dirs[i]; i++) {
        AUTO_FREE char *place = path_join(i < 0 ? first : package->spec->include_dirs[i], path);
        json_array_append_new(places, json_string_nocheck(place));
    }
    return places;
}

static json_t *include_places(const Package *package, const char *includer, const json_t *include) {
    AUTO_FREE char *beside = path_folder(includer);
    bool quoted = json_is_true(json_object_get(include, "quoted"));
    return places_from(package, quoted ? beside : NULL, json_text_at(include, "path"));
}

char *package_find_include(const Package *package, const char *includer, const json_t *include) {
    json_auto_t *places = include_places(package, includer, include);
    const json_t *found =
        json_object_get(json_object_get(package->reach, "found"), json_text_at(include, "path"));
    size_t beside = json_is_true(json_object_get(include, "quoted"));
    for (size_t i = 0; i < (found ? beside : json_array_size(places)); i++) {
        char *key = package_path(package, json_string_value(json_array_get(places, i)));
        if (json_object_get(package->files, key))
            return key;
        free(key);
    }
    const char *key = json_string_value(found);
    return key && json_object_get(package->files, key) ? string_copy(key) : NULL;
}

char *package_find_forced(const Package *package, const char *name) {
    json_auto_t *include = json_pack("{ss sb}", "path", name, "quoted", true);
    return package_find_include(package, "", include);
}

// `root` is the folder of the program's main source, where Python looks for what it imports.
static bool add_file(Package *package, const char *path, const char *root, Error *error);

// What is not found is the toolchain's own, or in a branch that is never taken.
static bool add_first_found(Package *package, const json_t *places, const char *root,
                            Error *error) {
    for (size_t i = 0; i < json_array_size(places); i++) {
        const char *candidate = json_string_value(json_array_get(places, i));
        AUTO_FREE char *on_disk = path_join(package->folder, candidate);
        if (is_file(on_disk))
            return add_file(package, candidate, root, error);
    }
    return true;
}

static json_t *import_places(const Package *package, const char *importer, const char *root,
                             const json_t *import) {
    AUTO_FREE char *beside = path_folder(importer);
    bool relative = json_is_true(json_object_get(import, "relative"));
    return places_from(package, relative ? beside : root, json_text_at(import, "path"));
}

static bool add_file(Package *package, const char *path, const char *root, Error *error) {
    AUTO_FREE char *key = package_path(package, path);
    if (json_object_get(package->files, key))
        return true;
    if (json_object_size(package->files) == MOST_PACKAGE_FILES)
        return fail(error, ERROR_INPUT, "the sources include more than %d files",
                    MOST_PACKAGE_FILES);
    AUTO_FREE char *on_disk = path_join(package->folder, path);
    AUTO_TEXT Text content = {0};
    if (!file_read(on_disk, "source file", &content, error))
        return false;
    json_object_set_new(package->files, key, base64_encode(&content));
    json_auto_t *named = json_array();
    bool python = package->spec->arrays;
    if (python)
        python_scan(text_string(&content), named);
    else
        source_scan(text_string(&content), named, NULL);
    for (size_t i = 0; i < json_array_size(named); i++) {
        const json_t *other = json_array_get(named, i);
        json_auto_t *places = python ? import_places(package, path, root, other)
                                     : include_places(package, path, other);
        if (!add_first_found(package, places, root, error))
            return false;
    }
    return true;
}

static bool add_source(Package *package, const char *source, const char *place, Error *error) {
    AUTO_FREE char *root = source ? path_folder(source) : NULL;
    return !source || add_file(package, source, root, error) || fail_within(error, "%s", place);
}

bool package_add_sources(Package *package, Error *error) {
    const Spec *spec = package->spec;
    for (size_t i = 0; i < spec->variant_count; i++)
        if (!add_source(package, spec->variants[i].source, spec->variants[i].source_place, error))
            return false;
    package_open_constants(package);
    for (int kind = PROGRAM_REFERENCE; kind < PROGRAM_COUNT; kind++)
        if (!add_source(package, spec->programs[kind].source, spec->programs[kind].source_place,
                        error))
            return false;
    for (const char **file = spec->files; *file; file++)
        if (!add_source(package, *file, spec->files_place, error))
            return false;
    return true;
}

json_t *package_identifiers(const Package *package) {
    json_t *identifiers = json_object(), *encoded;
    const char *path;
    json_object_foreach (package->files, path, encoded) {
        AUTO_TEXT Text content = base64_decode(encoded);
        source_scan(text_string(&content), NULL, identifiers);
    }
    const Spec *spec = package->spec;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        const Launches *launches = &spec->programs[PROGRAM_KERNEL].launches[phase];
        for (size_t i = 0; i < launches->count; i++)
            source_scan(launches->items[i].function, NULL, identifiers);
    }
    json_object_update(identifiers, json_object_get(package->reach, "macros"));
    return identifiers;
}

uint64_t package_compiled_parameters(const Package *package) {
    const Spec *spec = package->spec;
    json_auto_t *identifiers = package_identifiers(package);
    uint64_t compiled =
        !spec->traits->runs_kernels || kernel_takes_all_parameters(spec) ? UINT64_MAX : 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (json_object_get(identifiers, spec->parameters[i].name))
            compiled |= UINT64_C(1) << i;
    for (size_t i = 0; i < spec->define_count; i++)
        compiled |= spec->defines[i].value.tree->parameters;
    const Launches *launches = &spec->programs[PROGRAM_KERNEL].launches[PHASE_RUN];
    for (size_t i = 0; i < launches->count; i++)
        for (size_t j = 0; j < launches->items[i].template_count; j++)
            compiled |= launches->items[i].template_arguments[j].tree->parameters;
    return compiled;
}

static bool unpack_file(const char *folder, const char *path, const json_t *encoded, Error *error) {
    AUTO_FREE char *normal = path_normalise(path);
    if (path[0] == '/' || !string_equal(normal, path))
        return fail(error, ERROR_INPUT, "\"%s\" is not a plain relative path", path);
    AUTO_FREE char *target = path_join(folder, path);
    AUTO_FREE char *parent = path_folder(target);
    AUTO_TEXT Text content = base64_decode(encoded);
    return folder_make(parent, error) &&
           file_write(target, text_string(&content), content.length, error);
}

char *package_unpacked_folder(const Package *package, const char *root) {
    // The spec's folder goes deep enough that the most leading ".." still stay under the root.
    size_t depth = 0;
    const char *path;
    json_t *encoded;
    json_object_foreach (package->files, path, encoded) {
        size_t ups = 0;
        while (string_starts_with(path + 3 * ups, "../"))
            ups++;
        depth = ups > depth ? ups : depth;
    }
    AUTO_TEXT Text folder = {0};
    text_add(&folder, root);
    while (depth--)
        text_add(&folder, "/@");
    return text_take(&folder);
}

bool package_unpack(const Package *package, const char *folder, Error *error) {
    if (!folder_make(folder, error))
        return false;
    const char *path;
    json_t *encoded;
    json_object_foreach (package->files, path, encoded)
        if (!unpack_file(folder, path, encoded, error))
            return false;
    return true;
}
