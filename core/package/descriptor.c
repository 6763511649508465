#include "core/package/descriptor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/base/base64.h"
#include "core/base/files.h"
#include "core/base/json.h"
#include "core/package/file_store.h"

enum { LONGEST_PATH = 1024, MOST_PARENT_STEPS = 64 };

static json_t *reference_to(Digest digest, size_t bytes) {
    return json_pack("{ss sI}", "digest", digest.hex, "bytes", (json_int_t)bytes);
}

static json_t *hash_file(const char *path, Error *error) {
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_FREE char *piece = allocate(PIECE_BYTES, 1);
    AUTO_FREE Hasher *hasher = hasher_new();
    size_t bytes = 0;
    ssize_t got = -1;
    while (file >= 0 && (got = read(file, piece, PIECE_BYTES)) > 0) {
        hasher_add(hasher, piece, (size_t)got);
        bytes += (size_t)got;
    }
    if (got < 0)
        error_from_errno(error, ERROR_INPUT, "could not read \"%s\"", path);
    return got < 0 ? NULL : reference_to(hasher_digest(hasher), bytes);
}

json_t *package_carry_tensors(Package *package, Error *error) {
    json_auto_t *carried = json_object(), *paths = json_object(), *by_path = json_object();
    for (size_t i = 0; i < package->spec->tensor_count; i++) {
        const Tensor *tensor = &package->spec->tensors[i];
        if (!tensor->fill.file)
            continue;
        AUTO_FREE char *path = package_tensor_path(package, tensor);
        if (!json_object_get(by_path, path) &&
            json_object_set_new_nocheck(by_path, path, hash_file(path, error)) != 0)
            return NULL;
        json_t *reference = json_object_get(by_path, path);
        json_object_set(carried, tensor->name, reference);
        json_object_set_new(paths, json_text_at(reference, "digest"), json_string_nocheck(path));
    }
    json_decref(package->carried);
    package->carried = json_incref(carried);
    return json_incref(paths);
}

static const char *text_key(const json_t *descriptor) {
    return json_object_get(descriptor, "recording") ? "recording" : "spec";
}

static json_t *set_apart(const char *bytes, size_t length, Files *contents) {
    Digest digest = hash_bytes(bytes, length);
    if (contents)
        text_append(files_add(contents, digest.hex), bytes, length);
    return reference_to(digest, length);
}

json_t *descriptor_pack(const Package *package, Files *contents) {
    json_t *descriptor = package_to_json(package), *sources = json_object(), *encoded;
    const char *path, *text = package->spec->text;
    json_object_set_new(descriptor, text_key(descriptor), set_apart(text, strlen(text), contents));
    json_object_foreach (package->files, path, encoded) {
        AUTO_TEXT Text content = base64_decode(encoded);
        json_object_set_new(sources, path,
                            set_apart(text_string(&content), content.length, contents));
    }
    json_object_set_new(descriptor, "files", sources);
    return descriptor;
}

static bool list_file(json_t *files, const char *name, const json_t *reference, int64_t largest,
                      Error *error) {
    const char *digest = json_text_at(reference, "digest");
    json_t *bytes = json_object_get(reference, "bytes"), *earlier = json_object_get(files, digest);
    if (!is_digest(digest) || !json_is_integer(bytes) || json_integer_value(bytes) < 0 ||
        (earlier && !json_equal(earlier, bytes)))
        return fail(error, ERROR_INPUT, "the parcel's \"%s\" needs a digest and a size", name);
    if (json_integer_value(bytes) > largest)
        return fail(error, ERROR_INPUT, "the parcel's \"%s\" is over %lld MiB", name,
                    (long long)largest >> 20);
    json_object_set(files, digest, bytes);
    return true;
}

static bool list_files(const json_t *descriptor, json_t *files, Error *error) {
    json_t *sources = json_object_get(descriptor, "files"),
           *carried = json_object_get(descriptor, "carried");
    json_t *reference = json_object_get(descriptor, text_key(descriptor));
    if (!json_is_object(sources) || !json_is_object(carried) ||
        !json_is_object(json_object_get(descriptor, "tensor_files")))
        return fail(error, ERROR_INPUT,
                    "a parcel needs the objects \"files\", \"carried\" and \"tensor_files\"");
    if (json_object_size(sources) + json_object_size(carried) >= MOST_DESCRIPTOR_FILES)
        return fail(error, ERROR_INPUT, "the parcel has over %d files", MOST_DESCRIPTOR_FILES);
    if (!list_file(files, text_key(descriptor), reference, LARGEST_SOURCES, error))
        return false;
    int64_t total = json_integer_at(reference, "bytes");
    const char *name;
    json_object_foreach (sources, name, reference) {
        if (!list_file(files, name, reference, LARGEST_FILE, error))
            return false;
        total += json_integer_at(reference, "bytes");
    }
    json_object_foreach (carried, name, reference)
        if (!list_file(files, name, reference, INT64_MAX, error))
            return false;
    return total <= LARGEST_SOURCES ||
           fail(error, ERROR_INPUT, "the spec and its sources are over %d MiB",
                LARGEST_SOURCES >> 20);
}

json_t *descriptor_files(const json_t *descriptor, Error *error) {
    json_auto_t *files = json_object();
    return list_files(descriptor, files, error) ? json_incref(files) : NULL;
}

// A path may start with "..": package_unpack puts the spec's folder deep enough for those.
static bool check_source_path(const char *path, Error *error) {
    AUTO_FREE char *normal = path_normalise(path);
    const char *rest = path;
    for (int steps = 0; steps < MOST_PARENT_STEPS && string_starts_with(rest, "../"); steps++)
        rest += 3;
    return (*path != '/' && strlen(path) <= LONGEST_PATH && string_equal(normal, path) &&
            names_find(NAMES("", ".", ".."), rest) < 0 && !string_starts_with(rest, "../")) ||
           fail(error, ERROR_INPUT, "\"%s\" is not a plain relative path", path);
}

static bool check_carries_source(const Package *package, const char *source, Error *error) {
    AUTO_FREE char *key = source ? package_path(package, source) : NULL;
    return !source || json_object_get(package->files, key) ||
           fail(error, ERROR_INPUT, "the parcel lacks the source \"%s\"", source);
}

static bool check_whole(const Package *package, Error *error) {
    const Spec *spec = package->spec;
    for (size_t i = 0; i < spec->variant_count; i++)
        if (!check_carries_source(package, spec->variants[i].source, error))
            return false;
    for (int kind = PROGRAM_REFERENCE; kind < PROGRAM_COUNT; kind++)
        if (!check_carries_source(package, spec->programs[kind].source, error))
            return false;
    for (const char **file = spec->files; file && *file; file++)
        if (!check_carries_source(package, *file, error))
            return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].fill.file && !json_object_get(package->carried, spec->tensors[i].name))
            return fail(error, ERROR_INPUT, "the parcel lacks the file of tensor \"%s\"",
                        spec->tensors[i].name);
    return true;
}

static bool is_encoded_path(const json_t *encoded) {
    AUTO_TEXT Text path = base64_decode(encoded);
    return *text_string(&path) == '/';
}

static bool check_paths(const json_t *descriptor, Error *error) {
    const json_t *inputs = json_object_get(descriptor, "inputs"),
                 *names = json_object_get(descriptor, "input_names");
    bool sound = is_encoded_path(json_object_get(descriptor, "folder")) &&
                 (!inputs || (is_encoded_path(inputs) && json_is_array(names)));
    for (size_t i = 0; sound && i < json_array_size(names); i++)
        sound = json_is_string(json_array_get(names, i));
    return sound || fail(error, ERROR_INPUT,
                         "the parcel's \"folder\", \"inputs\" or \"input_names\" is malformed");
}

static bool restore_contents(const json_t *descriptor, json_t *whole, FileReader *read,
                             void *context, Error *error) {
    const char *key = text_key(descriptor), *path;
    AUTO_TEXT Text text = {0};
    if (!read(context, json_text_at(json_object_get(descriptor, key), "digest"), &text, error))
        return false;
    if (json_object_set_new(whole, key, json_string(text_string(&text))) != 0)
        return fail(error, ERROR_INPUT, "the parcel's %s is not UTF-8", key);
    json_t *sources = json_object(), *reference;
    json_object_set_new(whole, "files", sources);
    json_object_foreach (json_object_get(descriptor, "files"), path, reference) {
        AUTO_TEXT Text content = {0};
        if (!check_source_path(path, error) ||
            !read(context, json_text_at(reference, "digest"), &content, error))
            return false;
        json_object_set_new(sources, path, base64_encode(&content));
    }
    return true;
}

Package *descriptor_unpack(const json_t *descriptor, FileReader *read, void *context,
                           Error *error) {
    json_auto_t *files = descriptor_files(descriptor, error);
    json_auto_t *whole = json_copy((json_t *)descriptor);
    Package *package = files && check_paths(descriptor, error) &&
                               restore_contents(descriptor, whole, read, context, error)
                           ? package_from_json(whole, error)
                           : NULL;
    if (package && check_whole(package, error))
        return package;
    package_free(package);
    return NULL;
}
