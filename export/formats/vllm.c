// The tables that vLLM's Triton kernels load: a file for each device and problem, from a size to a
// configuration. The loader takes every key for a size, so the provenance has a file of its own.
#include <stdlib.h>

#include "core/base/files.h"
#include "export/formats.h"
#include "export/formats/vllm_names.h"
#include "export/formats/vllm_table.h"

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

// `by_name` maps a file's name to the positions of its entries.
static bool add_entry(const Export *export, const char *size_key, size_t position, json_t *by_name,
                      Error *error) {
    const Target *target = &export->selection->entries[position].target;
    AUTO_FREE char *where = target_describe(target);
    AUTO_TEXT Text name = {0};
    if (!json_is_integer(json_object_get(target->shape, size_key)))
        return fail(error, ERROR_INPUT, "%s is not an integer in %s; choose another size key",
                    size_key, where);
    if (!vllm_name_file(export->file_name, size_key, target, &name, error))
        return false;
    if (names_find(NAMES("", ".", "..", provenance_name), text_string(&name)) >= 0)
        return fail(error, ERROR_INPUT, "--file-name: a table cannot be called \"%s\"",
                    text_string(&name));
    json_array_append_new(json_member_made(by_name, name.bytes, json_array),
                          json_integer((json_int_t)position));
    return true;
}

// Every key serves the sizes around it.
static const Row *row_of(const Selection *selection, const Entry *entry) {
    return entry_neighbour_row(entry, entry_budget(selection, entry, 0));
}

static int compare_keys(const void *first, const void *second) {
    const SizeKey *a = first, *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

// Types or devices that vLLM does not tell apart may share a key, if they agree.
static bool drop_repeats(const char *name, const char *size_key, SizeKey *keys, size_t *count,
                         Error *error) {
    size_t kept = 1;
    for (size_t i = 1; i < *count; i++) {
        const SizeKey *last = &keys[kept - 1];
        if (keys[i].size != last->size) {
            keys[kept++] = keys[i];
        } else if (!json_equal(keys[i].config, last->config)) {
            AUTO_FREE char *one = target_describe(&last->entry->target);
            AUTO_FREE char *other = target_describe(&keys[i].entry->target);
            return fail(
                error, ERROR_INPUT,
                "\"%s\" would hold two configurations for %s=%lld, those for %s and for %s; "
                "export only one of them, or tell them apart with `export --file-name`",
                name, size_key, last->size, one, other);
        }
    }
    *count = kept;
    return true;
}

static bool write_table(const Export *export, const DefaultError *defaults, const char *size_key,
                        const char *name, const json_t *positions, Files *files, Error *error) {
    size_t count = json_array_size(positions);
    AUTO_FREE SizeKey *keys = allocate(count, sizeof *keys);
    for (size_t i = 0; i < count; i++) {
        const Entry *entry =
            &export->selection->entries[json_integer_value(json_array_get(positions, i))];
        keys[i] = (SizeKey){json_integer_at(entry->target.shape, size_key), entry,
                            row_of(export->selection, entry)->config};
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    if (!drop_repeats(name, size_key, keys, &count, error))
        return false;
    json_auto_t *table = vllm_table(export->selection, defaults, size_key, keys, count, error);
    if (!table)
        return false;
    AUTO_FREE char *path = path_join(export->path, name);
    Text *text = files_add(files, path);
    text_add_json(text, table, 1);
    text_add(text, "\n");
    return true;
}

static bool write_export(const Export *export, Files *files, Error *error) {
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
    json_auto_t *by_name = json_object();
    for (size_t i = 0; i < selection->entry_count; i++)
        if (row_of(selection, &selection->entries[i]) &&
            !add_entry(export, size_key, i, by_name, error))
            return false;
    if (!json_object_size(by_name))
        return fail(error, ERROR_INPUT,
                    "vLLM uses a row for every size near its own, and each row here serves only "
                    "its own shape; `export --format json` says why");
    const Spec *spec = selection->package->spec;
    AUTO_FREE DefaultError *defaults = allocate(spec->variant_count, sizeof *defaults);
    for (size_t i = 0; i < spec->variant_count; i++)
        defaults[i] = selection_default_error(selection, &spec->variants[i]);
    const char *name;
    json_t *positions;
    json_object_foreach (by_name, name, positions)
        if (!write_table(export, defaults, size_key, name, positions, files, error))
            return false;
    AUTO_FREE char *path = path_join(export->path, provenance_name);
    return json_format.write(&(Export){selection, .path = path}, files, error);
}

static void write_notes(const Selection *selection, Text *notes) {
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        double budget = entry_budget(selection, entry, 0);
        AUTO_FREE char *where = target_describe(&entry->target);
        if (entry_winner(entry, budget) && !entry_neighbour_row(entry, budget))
            text_printf(notes,
                        "Left out %s: its rows serve only that shape, and vLLM would use them for "
                        "others.\n",
                        where);
    }
}

const ExportFormat vllm_format = {
    .description = "Configuration files as vLLM reads them",
    .write = write_export,
    .write_notes = write_notes,
    .output = OUTPUT_FOLDER,
    .suffix = "_vllm",
    .takes_size_key = true,
};
