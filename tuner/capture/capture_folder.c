#include "tuner/capture/capture_folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/base/embed.h"
#include "core/base/files.h"
#include "core/base/hash.h"
#include "core/package/package.h"
#include "tuner/capture/captured_spec.h"
#include "tuner/capture/records.h"
#include "tuner/common/console.h"

EMBED_TEXT(launch_module, "python/tiletune/_triton/launch.py");

static const char INDEX[] = "capture.json";
static const size_t LARGEST_DATA = (size_t)1 << 40;
enum { LONGEST_NAME = 60 };

bool capture_folder_check(const char *folder, Error *error) {
    AUTO_FREE char *index = path_join(folder, INDEX);
    json_auto_t *names = folder_list(folder);
    if (is_file(folder))
        return fail(error, ERROR_INPUT, "\"%s\" is a file, not a folder", folder);
    for (size_t i = 0; !is_file(index) && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name[0] != '.' && !string_equal(name, "records"))
            return fail(error, ERROR_INPUT,
                        "\"%s\" holds other files, such as \"%s\"; name a new or empty folder",
                        folder, name);
    }
    return true;
}

static bool keep_edited(const char *path, Error *error) {
    for (int number = 1;; number++) {
        AUTO_FREE char *kept = string_printf("%s.edited-%d", path, number);
        if (is_file(kept))
            continue;
        say("Keeping your \"%s\" as \"%s\".", path, kept);
        return rename(path, kept) == 0 ||
               fail_errno(error, ERROR_ENVIRONMENT, "could not rename \"%s\"", path);
    }
}

// Removes only what is still as it was written.
static bool remove_written(const char *folder, json_t *digests, Error *error) {
    const char *name;
    json_t *digest;
    json_object_foreach (digests, name, digest) {
        AUTO_FREE char *path = string_printf("%s/%s", folder, name);
        AUTO_FREE char *parent = path_folder(path);
        AUTO_TEXT Text content = {0};
        if (strstr(name, "..") || !json_is_string(digest) || !is_file(path))
            continue;
        if (!file_read_within(path, "captured file", LARGEST_DATA, &content, error))
            return false;
        Digest now = hash_bytes(text_string(&content), content.length);
        if (string_equal(now.hex, json_string_value(digest)))
            unlink(path);
        else if (!keep_edited(path, error))
            return false;
        rmdir(parent); // if that was its last file
    }
    return true;
}

typedef struct {
    const char *folder, *records_folder;
    json_t *digests; // by path within the folder
} Writer;

static bool write_file(Writer *writer, const char *kernel, const char *name, const Text *content,
                       Error *error) {
    AUTO_FREE char *within = path_join(kernel, name);
    AUTO_FREE char *path = path_join(writer->folder, within);
    if (json_object_get(writer->digests, within))
        return true;
    Digest digest = hash_bytes(text_string(content), content->length);
    json_object_set_new(writer->digests, within, json_string(digest.hex));
    return (!is_file(path) || keep_edited(path, error)) &&
           file_replace(path, text_string(content), content->length, error);
}

static bool write_json(Writer *writer, const char *kernel, const char *name, const json_t *json,
                       int open_levels, Error *error) {
    AUTO_TEXT Text text = {0};
    text_add_json(&text, json, open_levels);
    text_add(&text, "\n");
    return write_file(writer, kernel, name, &text, error);
}

static bool write_kernel(Writer *writer, const json_t *kernel, const char *name, Error *error) {
    AUTO_FREE char *folder = path_join(writer->folder, name);
    AUTO_TEXT Text launch = {0};
    text_add(&launch, launch_module);
    CapturedSpec captured = captured_spec_make(kernel, name);
    bool done = folder_make(folder, error) && write_file(writer, name, "launch.py", &launch, error);
    for (size_t i = 0; done && i < json_array_size(captured.files); i++) {
        const char *file = json_string_value(json_array_get(captured.files, i));
        AUTO_FREE char *path = path_join(writer->records_folder, file);
        AUTO_TEXT Text content = {0};
        done = file_read_within(path, "captured file", LARGEST_DATA, &content, error) &&
               write_file(writer, name, file, &content, error);
    }
    done = done && write_json(writer, name, "calls.json", captured.calls, 3, error) &&
           write_json(writer, name, "kernel.json", captured.spec, 2, error);
    captured_spec_free(&captured);
    return done;
}

// Two modules may use one name, and a factory may make several kernels from one function.
static char *choose_name(const json_t *kernel, const json_t *taken) {
    AUTO_FREE char *whole = string_to_identifier(json_text_at(kernel, "name"), "kernel_");
    const char *trimmed = whole + strspn(whole, "_");
    AUTO_FREE char *base = string_to_identifier(trimmed, "kernel_");
    for (int number = 1;; number++) {
        char *name = number == 1 ? string_printf("%.*s", LONGEST_NAME, base)
                                 : string_printf("%.*s_%d", LONGEST_NAME, base, number);
        if (!json_object_get(taken, name) && !string_equal(name, "records"))
            return name;
        free(name);
    }
}

static json_t *summarise(const json_t *kernel) {
    const json_t *calls = json_object_get(kernel, "calls");
    json_int_t launches = 0;
    for (size_t i = 0; i < json_array_size(calls); i++)
        launches += json_integer_at(json_array_get(calls, i), "count");
    return json_pack("{ss ss sO sI sI}", "function", json_text_at(kernel, "name"), "module",
                     json_text_at(kernel, "module"), "autotuned",
                     json_object_get(kernel, "autotuned"), "shapes",
                     (json_int_t)json_array_size(calls), "calls", launches);
}

// A spec that tiletune would refuse, for example because of a limit, is taken back.
static bool add_kernel(Writer *writer, Records *records, const json_t *kernel, json_t *kernels,
                       Error *error) {
    AUTO_FREE char *name = choose_name(kernel, kernels);
    AUTO_FREE char *path = string_printf("%s/%s/kernel.json", writer->folder, name);
    json_auto_t *digests = json_object();
    Writer own = {writer->folder, writer->records_folder, digests};
    if (!write_kernel(&own, kernel, name, error))
        return false;
    Error refusal;
    Package *package = package_load(path, &refusal);
    if (!package) {
        records_skip(records, kernel, refusal.message);
        return remove_written(writer->folder, digests, error);
    }
    package_free(package);
    json_object_update(writer->digests, digests);
    json_object_set_new(kernels, name, summarise(kernel));
    return true;
}

static bool replace_specs(Writer *writer, Records *records, json_t *index, Error *error) {
    AUTO_FREE char *path = path_join(writer->folder, INDEX);
    json_auto_t *earlier = json_load_file(path, 0, NULL);
    if (!json_object_size(records->kernels) && (earlier || !json_array_size(records->skipped)))
        return true;
    if (!remove_written(writer->folder, json_object_get(earlier, "files"), error))
        return false;
    const char *id;
    json_t *kernel;
    json_object_foreach (records->kernels, id, kernel)
        if (!add_kernel(writer, records, kernel, json_object_get(index, "kernels"), error))
            return false;
    AUTO_TEXT Text text = {0};
    text_add_json(&text, index, 2);
    text_add(&text, "\n");
    return file_replace(path, text.bytes, text.length, error);
}

json_t *capture_folder_write(const char *folder, const char *records_folder, Error *error) {
    AUTO_FREE char *lock_path = path_join(folder, ".lock");
    AUTO_CLOSE int lock = lock_file_open(lock_path, error);
    if (lock < 0)
        return NULL;
    flock(lock, LOCK_EX); // several ranks may log misses at once
    Records records = records_read(records_folder);
    Writer writer = {folder, records_folder, json_object()};
    json_auto_t *index = json_pack("{si s{} sO so}", "tiletune_capture", 1, "kernels",
                                   "not_captured", records.skipped, "files", writer.digests);
    bool done = replace_specs(&writer, &records, index, error);
    records_free(&records);
    return done ? json_incref(index) : NULL;
}
