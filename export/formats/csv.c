#include "export/text/csv.h"
#include "export/formats.h"
#include "export/table/manifest.h"

static bool write_export(const Export *export, Files *files, Error *error) {
    (void)error;
    const Selection *selection = export->selection;
    json_auto_t *manifest = manifest_make(selection);
    json_t *rows = json_object_get(manifest, "rows"), *row;
    size_t index;
    bool has_energy = false;
    json_array_foreach (rows, index, row) {
        const Entry *entry = &selection->entries[json_integer_at(row, "target")];
        json_auto_t *device_model = device_model_to_json(&entry->target.device);
        json_object_update(row, json_object_get(row, "resources"));
        json_object_update(row, device_model);
        has_energy |= json_object_get(row, "joules") != NULL;
        json_object_set(row, "campaign", json_object_get(entry->campaign, "name"));
        json_object_set(row, "timing", json_object_get(entry->campaign, "timing"));
    }
    const Spec *spec = selection->package->spec;
    json_auto_t *columns =
        json_split("device arch sm_count max_error ms ms_low ms_high error registers spill_bytes "
                   "threads shared_bytes workspace_bytes origin campaign timing compiler driver "
                   "error_inputs worst_error own_shape_only",
                   " ");
    if (spec->footprint.tree)
        json_array_append_new(columns, json_string("footprint_bytes"));
    for (const char *const *key = NAMES("joules", "joules_low", "joules_high"); has_energy && *key;
         key++)
        json_array_append_new(columns, json_string(*key));
    AUTO_FREE const char **names = json_names(columns);
    csv_write(rows, names, spec, files_add(files, export->path));
    return true;
}

const ExportFormat csv_format = {
    .description = "A line for each row",
    .write = write_export,
    .suffix = "_tuned.csv",
    .media_type = "text/csv; charset=utf-8",
};
