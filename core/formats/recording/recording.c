#include "core/formats/recording/recording.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REPLAY_ARCH "replay"
#define IMPORT_ARCH "import"
#define MAX_NAME_LENGTH 100

const char *const origin_names[] = {"measured", "replayed", "imported", NULL};

// A kernel's name may be a template's, and the spec's must be a valid C identifier. The result is
// stored and read again, so it must map to itself.
static const char *identifier_from(Arena *arena, const char *name) {
    AUTO_FREE char *identifier = string_to_identifier(name, "kernel");
    return arena_copy(arena, identifier, strnlen(identifier, MAX_NAME_LENGTH));
}

void recording_entry_set(json_t *entry, const char *name, json_t *value) {
    AUTO_FREE char *key =
        string_printf("%s%s", json_object_get(entry, name) ? DISPLACED_PREFIX : "", name);
    json_object_set_new(entry, key, value);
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
    json_t *launch = launch_facts_to_json(record->launch);
    if (launch)
        json_object_set_new(measured, "launch", launch);
    const char *name;
    json_t *value;
    json_object_foreach (measured, name, value)
        recording_entry_set(entry, name, json_incref(value));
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

// The document is only used in comparisons, so a digest can replace the entries.
static void keep_document(Spec *spec, json_t *entries) {
    spec->document =
        recording_document(spec, spec->recording->device_name, json_array_get(spec->shapes, 0),
                           spec->variants[0].default_config, entries);
}

// Without the samples, which are most of a file, a campaign can store it and send it to workers.
static void drop_samples(Spec *spec) {
    json_auto_t *lines = json_object();
    keep_document(spec, json_object());
    AUTO_FREE char *empty = json_to_dense_line(spec->document);
    AUTO_TEXT Text text = {0};
    text_append(&text, empty, strlen(empty) - strlen("}}")); // the entries come last
    for (size_t i = 0; i < spec->listed_count; i++) {
        json_auto_t *config = space_config(spec, spec->listed[i]);
        json_auto_t *entry = recording_entry(config, &spec->recording->records[i]);
        AUTO_FREE char *key = string_printf("%zu", i);
        AUTO_FREE char *dense = json_to_dense_line(entry);
        AUTO_FREE char *canonical = json_to_canonical_line(entry);
        text_printf(&text, "%s\"%s\":%s", i ? "," : "", key, dense);
        json_object_set_new(lines, key, json_string_nocheck(canonical));
    }
    text_add(&text, "}}");
    spec->text = arena_copy(&spec->arena, text.bytes, text.length);
    Digest digest = recording_digest_lines(lines);
    json_object_set_new(spec->document, "cache", json_string(digest.hex));
}

static int compare_points(const void *first, const void *second) {
    const LogEntry *a = first, *b = second;
    return (a->point > b->point) - (a->point < b->point);
}

static void list_records(RecordingLog *log, Recording *recording) {
    Spec *spec = log->spec;
    qsort(log->entries, log->entry_count, sizeof *log->entries, compare_points);
    Point *points = arena_allocate(&spec->arena, log->entry_count, sizeof *points);
    Record *records = arena_allocate(&spec->arena, log->entry_count, sizeof *records);
    for (size_t i = 0; i < log->entry_count; i++) {
        points[i] = log->entries[i].point;
        records[i] = log->entries[i].record;
        spec->max_error = fmax(spec->max_error, records[i].error);
    }
    spec->listed = points;
    spec->listed_count = log->entry_count;
    recording->records = records;
}

// Takes the log's spec, and fills in everything but its text and its document.
static Spec *take_spec(RecordingLog *log, Error *error) {
    Spec *spec = log->spec;
    if (json_array_size(log->parts) > 1) {
        error_set(error, ERROR_INPUT,
                  "%s: a recording holds one shape on one device, not %zu; `tiletune results` "
                  "chooses with --shape and --device",
                  spec->path, json_array_size(log->parts));
        return NULL;
    }
    const json_t *part = json_array_get(log->parts, 0),
                 *default_config = spec->variants[0].default_config;
    const char *device = json_text_at(part, "device");
    AUTO_TEXT Text omissions = {0};
    text_add_strings(&omissions, log->omissions, "\n");
    Recording *recording = arena_allocate(&spec->arena, 1, sizeof *recording);
    *recording = (Recording){
        arena_copy(&spec->arena, device, strlen(device)),
        .default_point = default_config ? space_point(spec, default_config) : NO_POINT,
        .omissions = arena_copy(&spec->arena, text_string(&omissions), omissions.length),
        .is_imported = !log->entry_count};
    if (log->entry_count)
        list_records(log, recording);
    spec->recording = recording;
    spec->description = "";
    spec->name = identifier_from(&spec->arena, json_text_at(log->header, "kernel_name"));
    json_array_append(spec->shapes, json_object_get(part, "shape"));
    log->spec = NULL;
    return spec;
}

Spec *recording_parse(const char *path, const char *text, size_t length, Error *error) {
    AUTO_FREE char *ended = string_copy_part(text, length);
    RecordingLog log;
    Spec *spec =
        recording_log_parse(&log, path, ended, LOG_STORED, error) ? take_spec(&log, error) : NULL;
    if (spec) {
        spec->text = arena_copy(&spec->arena, text, length);
        keep_document(spec, json_string(log.digest.hex));
    }
    recording_log_free(&log);
    return spec;
}

Spec *recording_from_log(RecordingLog *log, Error *error) {
    Spec *spec = take_spec(log, error);
    if (spec)
        drop_samples(spec);
    return spec;
}

Spec *recording_load(const char *path, Error *error) {
    RecordingLog log;
    Spec *spec =
        recording_log_load(&log, path, LOG_RECORDS, error) ? recording_from_log(&log, error) : NULL;
    recording_log_free(&log);
    return spec;
}

const Record *recording_find(const Spec *spec, Point point) {
    size_t position = space_listed_position(spec, point);
    bool found = position < spec->listed_count && spec->listed[position] == point;
    return found ? &spec->recording->records[position] : NULL;
}

Origin spec_origin(const Spec *spec) {
    return !spec->recording               ? ORIGIN_MEASURED
           : spec->recording->is_imported ? ORIGIN_IMPORTED
                                          : ORIGIN_REPLAYED;
}

size_t device_name_length(const char *name) {
    size_t length = strlen(name);
    for (const char *const *label = NAMES(" (replayed)", " (imported)"); *label; label++)
        if (length >= strlen(*label) && string_equal(name + length - strlen(*label), *label))
            return length - strlen(*label);
    return length;
}

Device device_standing_for(const char *name, Origin origin) {
    Device device = {.compiler = "none", .driver = "none"};
    string_copy_into(device.arch, sizeof device.arch,
                     origin == ORIGIN_IMPORTED ? IMPORT_ARCH : REPLAY_ARCH);
    name = *name ? name : "unnamed device";
    snprintf(device.name, sizeof device.name, "%.*s (%s)", (int)device_name_length(name), name,
             origin_names[origin]);
    return device;
}

Device recording_device(const Spec *spec) {
    return device_standing_for(spec->recording->device_name, ORIGIN_REPLAYED);
}

Origin device_origin(const Device *device) {
    return string_equal(device->arch, REPLAY_ARCH)   ? ORIGIN_REPLAYED
           : string_equal(device->arch, IMPORT_ARCH) ? ORIGIN_IMPORTED
                                                     : ORIGIN_MEASURED;
}

bool device_is_recorded(const Device *device) {
    return device_origin(device) != ORIGIN_MEASURED;
}

const char *recording_describe(const Spec *spec) {
    return spec->recording->is_imported ? "was imported" : "replays a recording";
}

Trial record_to_trial(const Record *record, Origin origin) {
    Trial trial = trial_make();
    trial_note(&trial, origin_names[origin], json_true());
    if (!isnan(record->compile_ms))
        trial_note(&trial, "compile_ms", json_real(record->compile_ms));
    if (record->failure) {
        trial_fail(&trial, record->status, "recorded as %s", record->failure);
        return trial;
    }
    trial.ms = record->ms;
    trial.error = fmax(record->error, 0);
    if (isnan(record->error))
        trial_note(&trial, "error_unknown", json_true());
    return trial;
}

double trial_known_error(const Trial *trial) {
    return json_object_get(trial->details, "error_unknown") ? NAN : trial->error;
}
