#include "core/formats/recording/log.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/formats/recording/entry.h"
#include "core/formats/recording/file.h"
#include "core/formats/recording/ktt.h"
#include "core/formats/recording/space.h"
#include "core/formats/recording/stored_entry.h"
#include "core/formats/recording/t4_time.h"

enum { LONGEST_LABEL = 100, MOST_PARTS = 10000, SAMPLED_RESULTS = 25, MOST_NAMED_FAULTS = 5 };

typedef struct {
    RecordingLog *log;
    LogMode mode;
    RecordingFile file;
    SpaceBuilder builder;
    T4Units units;
    json_t *part_positions; // by the part's text
    json_t *lines;          // for LOG_STORED: an entry's key → its canonical line
    json_t *kernel_name;    // of KTT's results
    bool is_damaged;        // the fault is more than that of one entry
    Error *error;
} LogReader;

// The value of the first of these keys that either object has.
static json_t *label_of(const json_t *container, const json_t *other, const char *const *keys) {
    const char *text = "";
    for (const char *const *key = keys; *key && !*text; key++)
        text = json_text_at(*json_text_at(container, *key) ? container : other, *key);
    AUTO_FREE char *clean = string_printable(text, LONGEST_LABEL);
    return json_string(clean);
}

// A key that `own` lacks is taken from `shared`.
static bool find_part(LogReader *reader, json_t *own, json_t *shared, size_t *position) {
    json_t *parts = reader->log->parts;
    json_auto_t *shape =
        recording_shape_of(json_object_get(own, "shape") ? own : shared, reader->error);
    if (!shape)
        return false;
    json_auto_t *part = json_pack("{sO so so so}", "shape", shape, "device",
                                  label_of(own, shared, NAMES("device_name", "device")), "driver",
                                  label_of(own, shared, NAMES("driver")), "compiler",
                                  label_of(own, shared, NAMES("compiler")));
    AUTO_FREE char *text = json_to_canonical_line(part);
    if (!json_object_get(reader->part_positions, text)) {
        if (json_array_size(parts) == MOST_PARTS)
            return fail(reader->error, ERROR_INPUT, "there are more than %d shapes and devices",
                        MOST_PARTS);
        json_object_set_new(reader->part_positions, text,
                            json_integer((json_int_t)json_array_size(parts)));
        json_array_append(parts, part);
    }
    *position = (size_t)json_integer_at(reader->part_positions, text);
    return true;
}

static void keep_result(LogReader *reader, const EntryResult *found, const json_t *source,
                        LogEntry *entry) {
    entry->record = found->record;
    if (reader->mode != LOG_WHOLE)
        return;
    Arena *arena = &reader->log->arena;
    entry->seconds = timestamp_seconds(json_text_at(source, "timestamp"));
    if (found->record.failure) {
        AUTO_FREE char *message = string_printf(
            "%s%s", found->message == json_text_at(source, "message") ? "" : "recorded as ",
            found->message);
        entry->message = arena_copy(arena, message, strlen(message));
        return;
    }
    double *samples = arena_allocate(arena, json_array_size(found->samples), sizeof *samples);
    for (size_t i = 0; i < json_array_size(found->samples); i++) {
        double ms = json_number_value(json_array_get(found->samples, i)) * found->sample_ms;
        if (ms > 0 && isfinite(ms))
            samples[entry->sample_count++] = ms;
    }
    entry->samples = samples;
    json_auto_t *metrics = metrics_of(source, reader->log->is_t4);
    AUTO_FREE char *line = json_object_size(metrics) ? json_to_dense_line(metrics) : NULL;
    entry->metrics = line ? arena_copy(arena, line, strlen(line)) : NULL;
}

static bool read_cache_entry(LogReader *reader, const char *key, json_t *source, LogEntry *entry) {
    if (reader->lines) {
        AUTO_FREE char *line = json_to_canonical_line(source);
        json_object_set_new(reader->lines, key, json_string_nocheck(line));
    }
    const json_t *names = reader->builder.names;
    json_auto_t *config = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_object_set_nocheck(config, name, json_object_get(source, name));
        json_object_del(source, name);
    }
    json_t *member;
    json_object_foreach (source, key, member)
        reader->is_damaged |=
            json_object_get(member, json_string_value(json_array_get(names, 0))) != NULL;
    if (reader->is_damaged)
        return fail(reader->error, ERROR_INPUT,
                    "it holds the next entry, so its closing brace is missing");
    EntryResult found;
    if (!space_builder_check_config(&reader->builder, config, reader->error) ||
        !entry_result_from_cache(source, &found, reader->error))
        return false;
    space_builder_add_config(&reader->builder, config);
    keep_result(reader, &found, source, entry);
    return true;
}

static json_t *as_t4(const LogReader *reader, json_t *result, Error *error) {
    return reader->log->is_ktt ? ktt_result_as_t4(result, error) : json_incref(result);
}

static bool read_result(LogReader *reader, json_t *given, LogEntry *entry) {
    SpaceBuilder *builder = &reader->builder;
    Error *error = reader->error;
    json_auto_t *source = as_t4(reader, given, error);
    if (!source)
        return false;
    const json_t *config = json_object_get(source, "configuration");
    if (!json_is_object(config))
        return fail(error, ERROR_INPUT, "expected the object \"configuration\"");
    if (reader->kernel_name &&
        !json_equal(json_object_get(source, "kernel_name"), reader->kernel_name))
        return fail(error, ERROR_INPUT, "its kernel is \"%.100s\", and that of most is \"%.100s\"",
                    json_text_at(source, "kernel_name"), json_string_value(reader->kernel_name));
    if ((!builder->names && !space_builder_begin(builder, config, "configuration", error)) ||
        !space_builder_check_config(builder, config, error))
        return false;
    if (json_object_size(config) > json_array_size(builder->names))
        return fail(error, ERROR_INPUT, "its configuration has parameters that the others lack");
    EntryResult found;
    if (!entry_result_from_t4(source, reader->units, &found, error) ||
        !find_part(reader, source, reader->log->header, &entry->part))
        return false;
    space_builder_add_config(builder, config);
    keep_result(reader, &found, source, entry);
    return true;
}

static bool read_stored_entry(LogReader *reader, size_t index, const StoredEntry *stored,
                              LogEntry *entry) {
    json_auto_t *results = stored->results;
    json_object_set_new(reader->lines, stored->key, json_string_nocheck(stored->canonical_line));
    space_builder_add_positions(&reader->builder, stored->positions);
    EntryResult found;
    if (!entry_result_from_cache(results, &found, reader->error))
        return recording_file_locate_error(&reader->file, index, stored->key, reader->error);
    entry->record = found.record;
    return true;
}

// A fault's place is found by reading the text before it, so only the first few get one.
static bool read_any_entry(LogReader *reader, size_t index, LogEntry *entry) {
    json_auto_t *container = recording_file_entry(&reader->file, index, reader->error);
    reader->is_damaged = !container;
    if (!container)
        return false;
    void *member = json_object_iter(container);
    const char *key = json_object_iter_key(member);
    if (key ? read_cache_entry(reader, key, json_object_iter_value(member), entry)
            : read_result(reader, json_array_get(container, 0), entry))
        return true;
    if (reader->is_damaged || reader->log->set_aside_count < MOST_NAMED_FAULTS)
        recording_file_locate_error(&reader->file, index, key, reader->error);
    return false;
}

// Takes back the last entry, whose fault is the reader's error.
static void set_entry_aside(LogReader *reader, Error *first) {
    RecordingLog *log = reader->log;
    log->entry_count--;
    if (!log->set_aside_count)
        *first = *reader->error;
    if (log->set_aside_count++ < MOST_NAMED_FAULTS)
        json_add_note(log->omissions, "%s; it is set aside", reader->error->message);
}

static bool read_entries(LogReader *reader) {
    RecordingLog *log = reader->log;
    StoredEntryReader *quick = reader->mode == LOG_STORED && !log->is_t4
                                   ? stored_entry_reader_new(&reader->builder)
                                   : NULL;
    bool good = true;
    Error first = {0};
    for (size_t i = 0; good && i < reader->file.entry_count; i++) {
        LogEntry *entry = APPEND(log->entries, log->entry_count);
        StoredEntry stored;
        good = quick && stored_entry_read(quick, reader->file.entries[i], &stored)
                   ? read_stored_entry(reader, i, &stored, entry)
                   : read_any_entry(reader, i, entry);
        if (!good && !reader->is_damaged && reader->mode != LOG_STORED) {
            set_entry_aside(reader, &first);
            good = true;
        }
    }
    stored_entry_reader_free(quick);
    if (good && log->set_aside_count && !log->entry_count)
        return fail(reader->error, ERROR_INPUT, "%s; no entry can be used", first.message);
    if (log->set_aside_count > MOST_NAMED_FAULTS)
        json_add_note(log->omissions, "%s: in all, %zu of its %zu entries are set aside",
                      reader->file.path, log->set_aside_count, reader->file.entry_count);
    return good;
}

// The same text for the results of one kernel that have the same parameters.
static char *kind_of(const json_t *result) {
    json_auto_t *names = json_object();
    const char *name;
    json_t *unused;
    json_object_foreach (json_object_get(result, "configuration"), name, unused)
        json_object_set_new(names, name, json_true());
    json_auto_t *kind = json_pack("[sO]", json_text_at(result, "kernel_name"), names);
    return json_to_canonical_line(kind);
}

// No header lists the parameters of results, and the first may be the odd one. So they are those
// of most in a sample.
static void choose_parameters(LogReader *reader) {
    size_t count = reader->file.entry_count;
    size_t sampled = count < SAMPLED_RESULTS ? count : SAMPLED_RESULTS;
    json_auto_t *alike = json_object();
    const json_t *most = NULL;
    Error later; // a faulty entry gets its place when it is read
    for (size_t i = 0; i < sampled; i++) {
        json_auto_t *container = recording_file_entry(&reader->file, i * count / sampled, &later);
        json_auto_t *result = as_t4(reader, json_array_get(container, 0), &later);
        if (!json_object_size(json_object_get(result, "configuration")))
            continue;
        AUTO_FREE char *kind = kind_of(result);
        json_t *results = json_member_made(alike, kind, json_array);
        json_array_append(results, result);
        most = json_array_size(results) > json_array_size(most) ? results : most;
    }
    const json_t *usual = json_array_get(most, 0);
    if (!usual ||
        !space_builder_begin(&reader->builder, json_object_get(usual, "configuration"), "", &later))
        return;
    if (reader->log->is_ktt) {
        reader->kernel_name = json_object_get(usual, "kernel_name");
        json_object_set(reader->log->header, "kernel_name", reader->kernel_name);
    }
}

static bool read_units(LogReader *reader) {
    T4Units *units = &reader->units;
    *units = (T4Units){NAN, 1};
    if (!t4_file_unit(reader->file.header, &units->file, reader->error) ||
        !t4_file_unit(reader->log->header, &units->file, reader->error))
        return false;
    for (size_t i = 0; isnan(units->file) && !reader->log->is_ktt && i < reader->file.entry_count;
         i++) {
        Error later; // a faulty entry gets its place when it is read
        json_auto_t *container = recording_file_entry(&reader->file, i, &later);
        const json_t *time = t4_time(json_array_get(container, 0));
        if (!container || json_is_number(json_object_get(time, "value")) ||
            *json_text_at(time, "unit")) {
            double ms = 1;
            units->usual = t4_measurement_unit(time, &ms, &later) ? ms : 1;
            break;
        }
    }
    return true;
}

static bool read_header(LogReader *reader) {
    RecordingLog *log = reader->log;
    json_t *header = log->header, *names = json_object_get(header, "tune_params_keys");
    // An import stores only its space.
    bool may_be_empty = reader->mode == LOG_STORED && json_object_get(header, "imported");
    if (!reader->file.entry_count && (log->is_t4 || !may_be_empty))
        return fail(reader->error, ERROR_INPUT, "the %s holds no %sentry",
                    log->is_t4 ? "list of results" : "cache", log->was_torn ? "whole " : "");
    if (log->is_t4) {
        choose_parameters(reader);
        return read_units(reader);
    }
    if (!json_is_array(names))
        return fail(reader->error, ERROR_INPUT, "a cache needs the list \"tune_params_keys\"");
    size_t part;
    return find_part(reader, header, header, &part) &&
           space_builder_begin(&reader->builder, names, "tune_params_keys", reader->error) &&
           space_builder_add_lists(&reader->builder, json_object_get(header, "tune_params"),
                                   reader->error);
}

static int compare_places(const void *first, const void *second) {
    const LogEntry *a = *(LogEntry *const *)first, *b = *(LogEntry *const *)second;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    if (a->point != b->point)
        return a->point < b->point ? -1 : 1;
    return (a > b) - (a < b);
}

static void keep_last_entries(RecordingLog *log) {
    AUTO_FREE LogEntry **order = allocate(log->entry_count, sizeof(LogEntry *));
    for (size_t i = 0; i < log->entry_count; i++)
        order[i] = &log->entries[i];
    qsort(order, log->entry_count, sizeof(LogEntry *), compare_places);
    for (size_t i = 0; i + 1 < log->entry_count; i++)
        if (order[i]->part == order[i + 1]->part && order[i]->point == order[i + 1]->point)
            order[i]->point = NO_POINT;
    size_t kept = 0;
    for (size_t i = 0; i < log->entry_count; i++)
        if (log->entries[i].point != NO_POINT)
            log->entries[kept++] = log->entries[i];
    log->repeat_count = log->entry_count - kept;
    log->entry_count = kept;
}

static bool read_space(LogReader *reader) {
    RecordingLog *log = reader->log;
    Spec *spec = log->spec;
    // A cache lists values in its author's order, which is kept. T4's are sorted.
    bool sorted = log->is_t4 || !log->entry_count;
    AUTO_FREE Point *points = space_builder_finish(&reader->builder, sorted, spec, reader->error);
    if (!points)
        return false;
    for (size_t i = 0; i < log->entry_count; i++)
        log->entries[i].point = points[i];
    keep_last_entries(log);
    spec->variants = arena_allocate(&spec->arena, 1, sizeof *spec->variants);
    spec->variants[spec->variant_count++] = (Variant){"any device", .highest = INT_MAX};
    const json_t *default_config = json_object_get(log->header, "default");
    Point point = default_config ? space_point(spec, default_config) : NO_POINT;
    if (point != NO_POINT)
        spec->variants[0].default_config = space_config(spec, point);
    else if (default_config)
        json_add_note(log->omissions,
                      "%s: \"default\" is not one value of each parameter; it is set aside",
                      spec->path);
    return true;
}

bool recording_log_parse(RecordingLog *log, const char *path, const char *text, LogMode mode,
                         Error *error) {
    *log = (RecordingLog){.spec = spec_new(path), .parts = json_array(), .omissions = json_array()};
    log->spec->traits = backend_traits_named("replay");
    json_auto_t *positions = json_object(), *lines = mode == LOG_STORED ? json_object() : NULL;
    Error fault; // that of an entry need not be the file's
    LogReader reader = {log, mode, .part_positions = positions, .lines = lines, .error = &fault};
    bool read = recording_file_open(&reader.file, path, text, &fault);
    log->is_t4 = reader.file.is_t4;
    json_t *header = reader.file.header;
    log->is_ktt = reader.file.is_ktt;
    json_t *own = log->is_t4 ? json_object_get(header, "metadata") : header;
    log->header = log->is_ktt           ? ktt_metadata(header)
                  : json_is_object(own) ? json_incref(own)
                                        : json_object();
    log->was_torn = reader.file.was_torn;
    if (log->was_torn)
        json_add_note(log->omissions, "%s: the last entry is half written, and is left out", path);
    read = read && (read_header(&reader) || fail_within(&fault, "%s", path)) &&
           read_entries(&reader) && (read_space(&reader) || fail_within(&fault, "%s", path));
    if (!read)
        *error = fault;
    if (read && lines)
        log->digest = recording_digest_lines(lines);
    space_builder_free(&reader.builder);
    recording_file_close(&reader.file);
    return read;
}

bool recording_log_load(RecordingLog *log, const char *path, LogMode mode, Error *error) {
    *log = (RecordingLog){0};
    AUTO_TEXT Text text = {0};
    return recording_file_read(path, &text, error) && recording_file_decode(path, &text, error) &&
           recording_log_parse(log, path, text_string(&text), mode, error);
}

static int compare_strings(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

Digest recording_digest_lines(const json_t *lines) {
    AUTO_FREE const char **keys = json_names(lines);
    qsort(keys, json_object_size(lines), sizeof *keys, compare_strings);
    AUTO_FREE Hasher *hasher = hasher_new();
    hasher_add(hasher, "{", 1);
    AUTO_TEXT Text member = {0};
    for (size_t i = 0; keys[i]; i++) {
        member.length = 0;
        text_add(&member, i ? ",\"" : "\"");
        text_add(&member, keys[i]);
        text_add(&member, "\":");
        text_add(&member, json_text_at(lines, keys[i]));
        hasher_add(hasher, member.bytes, member.length);
    }
    hasher_add(hasher, "}", 1);
    return hasher_digest(hasher);
}

void recording_log_free(RecordingLog *log) {
    arena_free(&log->arena);
    spec_free(log->spec);
    json_decref(log->header);
    json_decref(log->parts);
    json_decref(log->omissions);
    free(log->entries);
    *log = (RecordingLog){0};
}
