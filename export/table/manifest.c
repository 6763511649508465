#include "export/table/manifest.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/base/files.h"
#include "core/base/version.h"

enum { MANIFEST_FORMAT = 1, LARGEST_EXPORT = 1 << 30 };
#define FORMAT_KEY "tiletune_table"
static const char seal_opening[] = "/* For `tiletune check`:\n";

static json_t *row_to_manifest(const Selection *selection, size_t index, const Row *row) {
    const Entry *entry = &selection->entries[index];
    const Trial *trial = &row->trial;
    json_t *json = json_pack(
        "{sI ss sO sO sf sf so so sf ss}", "target", (json_int_t)index, "device",
        entry->target.device.name, "shape", entry->target.shape, "config", row->config, "max_error",
        selection_budget_of(selection, row), "ms", trial->ms, "ms_low",
        json_number_or_null(trial->ms_low), "ms_high", json_number_or_null(trial->ms_high), "error",
        trial->error, "origin", entry_origin(entry));
    json_auto_t *details = trial_details_to_json(trial);
    for (const char *const *key =
             NAMES("error_inputs", "worst_error", "own_shape_only", "own_device_only", "resources",
                   "tables", "kept_from", "footprint_bytes", "joules", "joules_low", "joules_high");
         *key; key++)
        if (json_object_get(details, *key))
            json_object_set(json, *key, json_object_get(details, *key));
    return json;
}

json_t *manifest_make(const Selection *selection) {
    json_t *campaigns = json_array(), *devices = json_array(), *targets = json_array(),
           *rows = json_array();
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        size_t campaign = json_array_intern(campaigns, json_incref(entry->campaign));
        size_t device = json_array_intern(devices, device_model_to_json(&entry->target.device));
        json_array_append_new(targets,
                              json_pack("{sI sI sO sf so sb}", "campaign", (json_int_t)campaign,
                                        "device", (json_int_t)device, "shape", entry->target.shape,
                                        "max_error", entry->max_error, "default_error",
                                        json_number_or_null(entry->default_error), "default_failed",
                                        isinf(entry->default_error)));
        for (size_t j = 0; j < entry->target.row_count; j++)
            json_array_append_new(rows, row_to_manifest(selection, i, &entry->target.rows[j]));
    }
    json_t *manifest =
        json_pack("{si ss}", FORMAT_KEY, MANIFEST_FORMAT, "version", TILETUNE_VERSION);
    json_object_update(manifest, selection->about);
    json_object_update_new(manifest, json_pack("{so so so so}", "campaigns", campaigns, "devices",
                                               devices, "targets", targets, "rows", rows));
    return manifest;
}

json_t *manifest_for_release(const Selection *selection) {
    json_t *manifest = manifest_make(selection);
    json_object_update_new(manifest,
                           json_pack("{so sO*}", "package", package_to_json(selection->package),
                                     "binaries", selection->binaries));
    return manifest;
}

// JSON's strings are valid UTF-8.
static unsigned take_code_point(const unsigned char **next) {
    unsigned first = *(*next)++, more = first < 0x80 ? 0 : first < 0xe0 ? 1 : first < 0xf0 ? 2 : 3;
    unsigned point = more ? first & (0x3fU >> more) : first;
    while (more--)
        point = point << 6 | (*(*next)++ & 0x3fU);
    return point;
}

void manifest_add_safely(Text *text, const json_t *manifest) {
    AUTO_TEXT Text plain = {0};
    text_add_json(&plain, manifest, 2);
    for (const unsigned char *next = (const unsigned char *)plain.bytes; *next;) {
        unsigned point = take_code_point(&next);
        if (point > 0xffff)
            text_printf(text, "\\u%04x\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
        else if (point >= 0x7f || strchr("*?'", (int)point))
            text_printf(text, "\\u%04x", point);
        else
            text_append(text, next - 1, 1);
    }
}

// Line endings and indentation change on the way through editors and version control.
static Digest digest_of_code(const char *code, size_t length) {
    AUTO_TEXT Text dense = {0};
    for (size_t i = 0; i < length; i++)
        if (!isspace((unsigned char)code[i]))
            text_append(&dense, code + i, 1);
    return hash_bytes(text_string(&dense), dense.length);
}

void manifest_seal(Text *text, const Selection *selection) {
    json_auto_t *manifest = manifest_make(selection);
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(manifest, "rows"), index, row)
        for (const char *const *key = NAMES("device", "shape", "resources", "tables"); *key; key++)
            json_object_del(row, *key);
    text_add(text, seal_opening);
    Digest code = digest_of_code(text->bytes, text->length);
    json_object_set_new(manifest, "code", json_string(code.hex));
    manifest_add_safely(text, manifest);
    text_add(text, "\n*/\n/* clang-format on */\n");
}

static bool damaged(const char *part, Error *error) {
    return fail(error, ERROR_INPUT, "the record of the table is damaged in \"%s\"", part);
}

static json_t *indexed(const json_t *manifest, const char *list, const json_t *item,
                       const char *key) {
    const json_t *index = json_object_get(item, key);
    return json_is_integer(index)
               ? json_array_get(json_object_get(manifest, list), (size_t)json_integer_value(index))
               : NULL;
}

static bool parse_entries(const json_t *manifest, Selection *selection, Error *error) {
    double loosest = json_number_value(json_array_get(json_object_get(manifest, "max_errors"), 0));
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(manifest, "targets"), index, item) {
        json_t *campaign = indexed(manifest, "campaigns", item, "campaign"),
               *device = indexed(manifest, "devices", item, "device"),
               *shape = json_object_get(item, "shape");
        if (!json_is_object(campaign) || !json_is_object(device) || !json_is_object(shape))
            return damaged("targets", error);
        bool failed = json_is_true(json_object_get(item, "default_failed"));
        selection_add(selection,
                      (Entry){{.shape = json_incref(shape), .device = device_from_json(device)},
                              json_incref(campaign),
                              failed ? INFINITY : json_number_at(item, "default_error"),
                              fmin(loosest, json_number_at(item, "max_error"))});
    }
    json_array_foreach (json_object_get(manifest, "rows"), index, item) {
        if (!indexed(manifest, "targets", item, "target") ||
            !json_is_object(json_object_get(item, "config")) || !(json_number_at(item, "ms") > 0) ||
            !(json_number_at(item, "error") >= 0))
            return damaged("rows", error);
        Entry *entry = &selection->entries[json_integer_at(item, "target")];
        Target *target = &entry->target;
        // Rows of the first tables do not name their inputs, and none of them is approximate.
        json_t *details =
            json_pack("{ss}", "error_inputs", error_inputs_names[entry_error_inputs(entry)]);
        json_object_update(details, item);
        json_auto_t *trial =
            json_pack("{ss so}", "status", status_names[STATUS_OK], "details", details);
        if (names_find(error_inputs_names, json_text_at(details, "error_inputs")) < 0)
            return damaged("rows", error);
        json_object_update_missing(trial, item);
        *APPEND(target->rows, target->row_count) =
            (Row){.config = json_incref(json_object_get(item, "config")),
                  .trial = trial_from_json(trial, true)};
    }
    return selection->entry_count || damaged("targets", error);
}

static bool is_list_of(const json_t *list, json_type type) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (type == JSON_REAL ? !json_is_number(item) : json_typeof(item) != type)
            return false;
    }
    return json_is_array(list);
}

bool manifest_parse(const json_t *manifest, Selection *selection, Error *error) {
    *selection = (Selection){.about = json_object()};
    if (json_integer_at(manifest, FORMAT_KEY) > MANIFEST_FORMAT)
        return fail(error, ERROR_INPUT,
                    "a newer tiletune wrote the table; this one reads format %d", MANIFEST_FORMAT);
    for (const char *const *key = NAMES("kernel", "language", "release", "max_errors", "aliases",
                                        "max_configs", "fingerprint");
         *key; key++)
        if (json_object_set(selection->about, *key, json_object_get(manifest, *key)) != 0)
            return damaged(*key, error);
    json_t *by_shape = json_object_get(manifest, "budget_by_shape");
    if (json_is_object(by_shape))
        json_object_set(selection->about, "budget_by_shape", by_shape);
    const json_t *budgets = json_object_get(manifest, "max_errors");
    if (!is_list_of(budgets, JSON_REAL) || !json_array_size(budgets))
        return damaged("max_errors", error);
    if (!is_list_of(json_object_get(json_object_get(manifest, "fingerprint"), "flags"),
                    JSON_STRING))
        return damaged("fingerprint", error);
    const json_t *package = json_object_get(manifest, "package");
    selection->binaries = json_incref(json_object_get(manifest, "binaries"));
    return parse_entries(manifest, selection, error) &&
           (!package || (selection->package = package_from_json(package, error)));
}

// Users' text cannot imitate the key, since every format escapes its quotes.
static const char *find_manifest(const char *text) {
    const char *start = strstr(text, "\"" FORMAT_KEY "\":");
    if (start && text[strspn(text, " \t\r\n")] == '{') // JSON, whose keys may have been sorted
        return text;
    while (start && start > text && *start != '{')
        start--;
    return start;
}

// Reads the record at `*start`, and moves that on to the next record, or to NULL.
static bool load_table(const char *path, const char *text, const char **start, ExportedTable *table,
                       Error *error) {
    json_error_t fault;
    json_auto_t *manifest = json_loads(*start, JSON_DISABLE_EOF_CHECK, &fault);
    if (!manifest) {
        for (const char *next = text; next < *start; next++)
            fault.line += *next == '\n';
        return fail(error, ERROR_INPUT, "%s:%d: the record of the table is damaged: %s", path,
                    fault.line, fault.text);
    }
    Digest code = digest_of_code(text, (size_t)(*start - text));
    bool is_sealed = json_object_get(manifest, "code");
    table->edited = is_sealed && !string_equal(code.hex, json_text_at(manifest, "code"));
    bool may_have_more = is_sealed || json_object_get(manifest, "package");
    *start = may_have_more ? find_manifest(*start + fault.position) : NULL;
    return manifest_parse(manifest, &table->selection, error) || fail_within(error, "%s", path);
}

bool exported_file_load(const char *path, ExportedFile *exported, Error *error) {
    *exported = (ExportedFile){0};
    AUTO_TEXT Text file = {0};
    if (!file_read_within(path, "exported table", LARGEST_EXPORT, &file, error))
        return false;
    const char *text = string_after_byte_order_mark(text_string(&file));
    for (const char *start = find_manifest(text); start;)
        if (!load_table(path, text, &start, APPEND(exported->tables, exported->count), error))
            return false;
    return exported->count ||
           fail(error, ERROR_INPUT,
                "\"%s\" holds no record of a table: give a header, a JSON file or a Python "
                "module as `tiletune export` wrote it",
                path);
}

void exported_file_free(ExportedFile *exported) {
    for (size_t i = 0; i < exported->count; i++)
        selection_free(&exported->tables[i].selection);
    free(exported->tables);
}
