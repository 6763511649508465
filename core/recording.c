#include "core/recording.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/hash.h"
#include "core/recording_file.h"
#include "core/recording_space.h"

#define REPLAY_ARCH "replay"

// Early versions of Kernel Tuner gave a failure this time.
static const double failed_ms = 1e20;

static const struct {
    const char *name;
    Status status;
} failures[] = {{"CompilationFailedConfig", STATUS_COMPILE_ERROR},
                {"RuntimeFailedConfig", STATUS_LAUNCH_ERROR},
                {"InvalidConfig", STATUS_LAUNCH_ERROR},
                {"ErrorConfig", STATUS_LAUNCH_ERROR}};

const char *recording_failure_name(Status status) {
    return failures[status == STATUS_COMPILE_ERROR ? 0 : 1].name;
}

static void read_failure(json_t *entry, Record *record) {
    const char *key;
    json_t *member;
    json_object_foreach (entry, key, member)
        for (size_t i = 0; json_is_string(member) && i < COUNT_OF(failures); i++)
            if (string_equal(json_string_value(member), failures[i].name))
                *record = (Record){failures[i].status, .failure = failures[i].name};
    const json_t *time = json_object_get(entry, "time");
    if (!record->failure && (*json_text_at(entry, "__error__") || json_is_null(time) ||
                             json_number_value(time) >= failed_ms))
        *record = (Record){STATUS_LAUNCH_ERROR, .failure = "ErrorConfig"};
    int exact = names_find(status_names, json_text_at(entry, "status"));
    if (record->failure && exact >= 0 && !status_is_sound((Status)exact))
        record->status = (Status)exact;
}

static bool read_record(const Spec *spec, json_t *entry, Record *record, Error *error) {
    *record = (Record){STATUS_OK};
    read_failure(entry, record);
    for (size_t i = 0; i < spec->parameter_count; i++) // a parameter is not a measurement
        json_object_del(entry, spec->parameters[i].name);
    record->ms = record->failure ? NAN : json_number_at(entry, "time");
    record->error = record->failure ? NAN : json_number_at(entry, "error");
    record->compile_ms = json_number_at(entry, "compile_time");
    if (record->compile_ms < 0)
        record->compile_ms = NAN;
    if (record->failure)
        return true;
    if (!(record->ms > 0))
        return fail(error, ERROR_INPUT,
                    "\"time\" is neither a positive number nor a failure such as \"%s\"",
                    failures[0].name);
    const json_t *given = json_object_get(entry, "error");
    return !given || record->error >= 0 ||
           fail(error, ERROR_INPUT, "\"error\" is not a finite number of zero or more");
}

typedef struct {
    Point point;
    size_t position; // in the file
    Record record;
} Entry;

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    if (a->point != b->point)
        return a->point < b->point ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static bool read_entries(Spec *spec, Recording *recording, json_t *cache, Error *error) {
    AUTO_FREE Entry *entries = allocate(json_object_size(cache), sizeof *entries);
    size_t count = 0;
    const char *key;
    json_t *entry;
    json_object_foreach (cache, key, entry) {
        entries[count] = (Entry){space_point(spec, entry), .position = count};
        if (!read_record(spec, entry, &entries[count++].record, error))
            return fail_within(error, "cache[\"%.200s\"]", key);
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    Point *points = arena_allocate(&spec->arena, count, sizeof *points);
    Record *records = arena_allocate(&spec->arena, count, sizeof *records);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && entries[i + 1].point == entries[i].point)
            continue; // the later measurement stands
        points[spec->listed_count] = entries[i].point;
        records[spec->listed_count++] = entries[i].record;
        spec->max_error = fmax(spec->max_error, entries[i].record.error);
    }
    spec->listed = points;
    recording->records = records;
    return true;
}

static bool read_default(Spec *spec, Recording *recording, const json_t *config, Error *error) {
    spec->variants = arena_allocate(&spec->arena, 1, sizeof *spec->variants);
    spec->variants[spec->variant_count++] = (Variant){"any device", .highest = INT_MAX};
    recording->default_point = config ? space_point(spec, config) : NO_POINT;
    if (recording->default_point != NO_POINT)
        spec->variants[0].default_config = space_config(spec, recording->default_point);
    return !config || recording->default_point != NO_POINT ||
           fail(error, ERROR_INPUT, "default: expected one value of each parameter in tune_params");
}

// A kernel's name may be a template's, and the spec's must do for a C function.
static const char *identifier_from(Arena *arena, const char *name) {
    AUTO_FREE char *text =
        string_printf("%s%.100s", *name && (*name < '0' || *name > '9') ? "" : "kernel", name);
    for (char *next = text; *next; next++)
        if (!is_identifier_character(*next))
            *next = '_';
    return arena_copy(arena, text, strlen(text));
}

static bool read_recording(Spec *spec, Recording *recording, json_t *root, Error *error) {
    json_t *cache = json_object_get(root, "cache");
    if (!json_is_object(cache) || !json_is_array(json_object_get(root, "tune_params_keys")))
        return fail(error, ERROR_INPUT,
                    "this is not a Kernel Tuner cache, which has the object \"cache\" and the list "
                    "\"tune_params_keys\"");
    if (json_object_size(cache) == 0)
        return fail(error, ERROR_INPUT, "the cache holds no entry");
    AUTO_FREE char *device = string_printable(json_text_at(root, "device_name"), 100);
    recording->device_name = arena_copy(&spec->arena, device, strlen(device));
    spec->name = identifier_from(&spec->arena, json_text_at(root, "kernel_name"));
    return recording_read_shape(spec, root, error) &&
           recording_read_parameters(spec, root, error) &&
           read_entries(spec, recording, cache, error) &&
           read_default(spec, recording, json_object_get(root, "default"), error);
}

json_t *recording_entry(const json_t *config, const Record *record) {
    json_t *entry = json_deep_copy(config);
    json_auto_t *measured = record->failure
                                ? json_pack("{ss ss ss}", "time", record->failure, "__error__",
                                            record->failure, "status", status_names[record->status])
                                : json_pack("{sf so*}", "time", record->ms, "error",
                                            isnan(record->error) ? NULL : json_real(record->error));
    if (!isnan(record->compile_ms))
        json_object_set_new(measured, "compile_time", json_real(record->compile_ms));
    json_object_update_missing(entry, measured);
    return entry;
}

json_t *recording_document(const Spec *spec, const char *device_name, json_t *shape,
                           json_t *default_config, json_t *entries) {
    json_t *names = json_array(), *values = json_object(), *sizes = json_array(), *size;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        json_array_append_new(names, json_string(parameter->name));
        json_object_set_new(values, parameter->name, parameter_values_to_json(parameter));
    }
    const char *key;
    json_object_foreach (shape, key, size)
        json_array_append(sizes, size);
    return json_pack("{ss ss so so so ss sO sO* so}", "device_name", device_name, "kernel_name",
                     spec->name, "problem_size", sizes, "tune_params_keys", names, "tune_params",
                     values, "objective", "time", "shape", shape, "default", default_config,
                     "cache", entries);
}

// The document is only compared with others, for which a digest does as well as the entries.
static void keep_document(Spec *spec, Digest entries) {
    spec->document =
        recording_document(spec, spec->recording->device_name, json_array_get(spec->shapes, 0),
                           spec->variants[0].default_config, json_string(entries.hex));
}

// Without the samples, which are most of a file, a campaign can store it and send it to workers.
static void abridge(Spec *spec) {
    json_t *entries = json_object();
    for (size_t i = 0; i < spec->listed_count; i++) {
        AUTO_FREE char *key = string_printf("%zu", i);
        json_auto_t *config = space_config(spec, spec->listed[i]);
        json_object_set_new(entries, key, recording_entry(config, &spec->recording->records[i]));
    }
    json_auto_t *document =
        recording_document(spec, spec->recording->device_name, json_array_get(spec->shapes, 0),
                           spec->variants[0].default_config, entries);
    AUTO_FREE char *text = json_to_dense_line(document);
    spec->text = arena_copy(&spec->arena, text, strlen(text));
    keep_document(spec, hash_json(entries));
}

static Spec *parse(const char *path, const char *text, size_t length, bool is_abridged,
                   Error *error) {
    Spec *spec = spec_new(path);
    Recording *recording = arena_allocate(&spec->arena, 1, sizeof *recording);
    spec->recording = recording;
    spec->language = LANGUAGE_REPLAY;
    spec->description = "";
    json_auto_t *root = recording_file_decode(path, text, length, &recording->was_torn, error);
    Digest entries = is_abridged ? hash_json(json_object_get(root, "cache")) : (Digest){""};
    if (!root ||
        !(read_recording(spec, recording, root, error) || fail_within(error, "%s", path))) {
        spec_free(spec);
        return NULL;
    }
    if (is_abridged) {
        spec->text = arena_copy(&spec->arena, text, length);
        keep_document(spec, entries);
    } else {
        abridge(spec);
    }
    return spec;
}

Spec *recording_parse(const char *path, const char *text, size_t length, Error *error) {
    return parse(path, text, length, true, error);
}

Spec *recording_load(const char *path, Error *error) {
    AUTO_TEXT Text text = {0};
    return recording_file_read(path, &text, error)
               ? parse(path, text_string(&text), text.length, false, error)
               : NULL;
}

const Record *recording_find(const Spec *spec, Point point) {
    size_t position = space_listed_position(spec, point);
    bool found = position < spec->listed_count && spec->listed[position] == point;
    return found ? &spec->recording->records[position] : NULL;
}

Device recording_device(const Spec *spec) {
    Device device = {.arch = REPLAY_ARCH, .compiler = "none", .driver = "none"};
    const char *name = spec->recording->device_name, *label = " (replayed)";
    snprintf(device.name, sizeof device.name, "%s%s", *name ? name : "unnamed device",
             strstr(name, label) ? "" : label);
    return device;
}

bool device_is_replayed(const Device *device) {
    return string_equal(device->arch, REPLAY_ARCH);
}
