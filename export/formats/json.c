#include "export/formats.h"
#include "export/table/manifest.h"

static bool write_export(const Export *export, Files *files, Error *error) {
    (void)error;
    json_auto_t *manifest = manifest_make(export->selection);
    Text *text = files_add(files, export->path);
    text_add_json(text, manifest, 2);
    text_add(text, "\n");
    return true;
}

const ExportFormat json_format = {
    .description = "The table with its provenance",
    .write = write_export,
    .suffix = "_tuned.json",
    .media_type = "application/json",
};
