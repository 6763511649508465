// The tables that vLLM's Triton kernels load: a file for each device and problem, from a size to a
// configuration. The loader takes every key for a size, so the provenance has a file of its own.
#include <stdlib.h>

#include "core/files.h"
#include "export/formats.h"

static const char provenance_name[] = "tiletune-provenance.json";

static bool varies(const Selection *selection, const char *key) {
    for (size_t i = 1; i < selection->entry_count; i++)
        if (!json_equal(json_object_get(selection->entries[i].target.shape, key),
                        json_object_get(selection->entries[0].target.shape, key)))
            return true;
    return false;
}

static const char *choose_size_key(const Export *export, const char **keys, Error *error) {
    if (export->size_key && names_find(keys, export->size_key) < 0) {
        error_unknown_name(error, "shape key", export->size_key, keys);
        error_prefix(error, "%s", export->size_key_option);
        return NULL;
    }
    if (export->size_key || names_find(keys, "M") >= 0)
        return export->size_key ? export->size_key : "M";
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; keys[i]; i++) {
        if (!keys[1] || varies(export->selection, keys[i])) {
            found = keys[i];
            count++;
        }
    }
    if (count != 1)
        error_set(error, ERROR_INPUT, "say with %s which shape key the tables are indexed by",
                  export->size_key_option);
    return count == 1 ? found : NULL;
}

// vLLM puts the device after the problem's sizes, and before these.
static char *usual_pattern(const char **keys, const char *size_key) {
    Text before = {0};
    AUTO_TEXT Text after = {0};
    for (; *keys; keys++) {
        if (names_find(NAMES("dtype", "block_shape"), *keys) >= 0)
            text_printf(&after, ",%s={%s}", *keys, *keys);
        else if (!string_equal(*keys, size_key))
            text_printf(&before, "%s={%s},", *keys, *keys);
    }
    text_printf(&before, "device_name={device}%s.json", text_string(&after));
    return text_take(&before);
}

static bool add_field(Text *name, const char *field, const Target *target, Error *error) {
    bool is_device = string_equal(field, "device");
    Value value = {VALUE_STRING, .string = target->device.name};
    if (!is_device && !value_from_json(json_object_get(target->shape, field), &value))
        return fail(error, ERROR_INPUT, "--file-name: {%s} is neither {device} nor a shape key",
                    field);
    size_t start = name->length;
    text_add_value(name, value);
    for (size_t i = start; i < name->length; i++)
        if (name->bytes[i] == '/' || (is_device && name->bytes[i] == ' '))
            name->bytes[i] = '_';
    return true;
}

static bool name_file(const char *pattern, const Target *target, Text *name, Error *error) {
    for (const char *next = pattern; *next;) {
        size_t length = *next == '{' ? strcspn(next, "}") : 0;
        if (*next == '/' || (length && !next[length]))
            return fail(error, ERROR_INPUT, "--file-name: \"%s\" has %s", pattern,
                        length ? "a { that is not closed" : "a /, but must name a file");
        AUTO_FREE char *field = length ? string_printf("%.*s", (int)length - 1, next + 1) : NULL;
        if (!field)
            text_append(name, next, 1);
        else if (!add_field(name, field, target, error))
            return false;
        next += length + 1;
    }
    return names_find(NAMES("", ".", "..", provenance_name), text_string(name)) < 0 ||
           fail(error, ERROR_INPUT, "--file-name: a table cannot be called \"%s\"",
                text_string(name));
}

// `tables` maps a file's name to a list of [size, config], with the sizes rising.
static bool add_entry(json_t *tables, const char *pattern, const char *size_key, const Entry *entry,
                      Error *error) {
    const json_t *size = json_object_get(entry->target.shape, size_key);
    AUTO_FREE char *where = target_describe(&entry->target);
    AUTO_TEXT Text name = {0};
    if (!json_is_integer(size))
        return fail(error, ERROR_INPUT, "%s is not an integer in %s; choose another size key",
                    size_key, where);
    if (!name_file(pattern, &entry->target, &name, error))
        return false;
    json_t *table = json_member_made(tables, name.bytes, json_array);
    size_t place = 0;
    while (place < json_array_size(table) &&
           json_integer_value(json_array_get(json_array_get(table, place), 0)) <
               json_integer_value(size))
        place++;
    if (json_equal(json_array_get(json_array_get(table, place), 0), size))
        return fail(error, ERROR_INPUT,
                    "\"%s\" would hold two configurations for %s=%lld, one of them for %s; "
                    "`export --file-name` must tell them apart",
                    name.bytes, size_key, json_integer_value(size), where);
    json_array_insert_new(table, place, json_pack("[OO]", size, entry->target.rows[0].config));
    return true;
}

static void write_table(const json_t *table, Text *text) {
    json_auto_t *by_size = json_object();
    size_t index;
    json_t *pair;
    json_array_foreach (table, index, pair) {
        AUTO_FREE char *size = json_to_line(json_array_get(pair, 0));
        json_object_set(by_size, size, json_array_get(pair, 1));
    }
    text_add_json(text, by_size, 1);
    text_add(text, "\n");
}

bool export_vllm(const Export *export, Files *files, Error *error) {
    const Selection *selection = export->selection;
    json_t *budgets = json_object_get(selection->about, "max_errors");
    if (json_array_size(budgets) > 1)
        return fail(error, ERROR_INPUT,
                    "a vLLM table has one error budget, and this export has %zu; choose one",
                    json_array_size(budgets));
    AUTO_FREE const char **keys = json_names(selection->entries[0].target.shape);
    const char *size_key = choose_size_key(export, keys, error);
    if (!size_key)
        return false;
    AUTO_FREE char *pattern =
        export->file_name ? string_copy(export->file_name) : usual_pattern(keys, size_key);
    json_auto_t *tables = json_object();
    for (size_t i = 0; i < selection->entry_count; i++)
        if (selection->entries[i].target.row_count &&
            !add_entry(tables, pattern, size_key, &selection->entries[i], error))
            return false;
    const char *name;
    json_t *table;
    json_object_foreach (tables, name, table) {
        AUTO_FREE char *path = path_join(export->path, name);
        write_table(table, files_add(files, path));
    }
    AUTO_FREE char *path = path_join(export->path, provenance_name);
    return export_json(&(Export){selection, .path = path}, files, error);
}
