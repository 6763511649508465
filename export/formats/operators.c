#include "export/formats/operators.h"

#include "export/formats.h"
#include "export/table/manifest.h"

Digest selection_binary_name(const Recipe *recipe, const Device *device) {
    Digest name = recipe_binary_name(recipe, device);
    if (!recipe->plan.spec->traits->on_host)
        return name;
    json_auto_t *parts = json_pack("[ss]", name.hex, device->driver);
    return hash_json(parts);
}

static bool append(const Selection *selection, const char *prefix, Text *text, Error *error) {
    (void)prefix;
    const Spec *spec = selection->package->spec;
    if (!spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "a recording has no code to make an operator of");
    if (!spec->arrays && !json_object_size(selection->binaries))
        return fail(error, ERROR_INPUT,
                    "\"%s\" must be compiled as it was for tuning; run "
                    "`tiletune export` on a machine that tuned it",
                    spec->name);
    json_auto_t *manifest = manifest_for_release(selection);
    text_add_json(text, manifest, 0);
    text_add(text, "\n");
    return true;
}

static bool write_export(const Export *export, Files *files, Error *error) {
    return append(export->selection, NULL, files_add(files, export->path), error);
}

const ExportFormat operators_format = {
    .description = "The table with its kernels, for tiletune.load in PyTorch",
    .write = write_export,
    .append = append,
    .suffix = ".tiletune",
    .media_type = "application/octet-stream",
    .needs_binaries = true,
    .needs_host_binaries = true,
};
