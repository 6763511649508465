#include <math.h>

#include "core/campaign/names.h"
#include "core/package/fingerprint.h"
#include "db/releases.h"
#include "export/table/manifest.h"
#include "web/routes/routes.h"
#include "web/routes/settings_check.h"

bool list_releases(Call *call, Error *error) {
    Paging paging;
    return call_paging(call, &paging, error) &&
           call_reply(call, 200, page_by_position(releases_list(call->database, error), paging));
}

bool show_release(Call *call, Error *error) {
    return call_reply(call, 200, releases_load(call->database, call_name(call), NULL, error));
}

static bool holds_only_strings(json_t *object) {
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value)
        if (!json_is_string(value))
            return false;
    return json_is_object(object);
}

// A package is trusted by all that read one, so this comes before it is parsed.
static bool check_containers(const json_t *manifest, Error *error) {
    json_t *package = json_object_get(manifest, "package"),
           *binaries = json_object_get(manifest, "binaries"),
           *inputs = json_object_get(package, "input_names");
    bool sound = holds_only_strings(json_object_get(package, "files")) &&
                 holds_only_strings(json_object_get(package, "tensor_files")) &&
                 (!json_object_get(package, "inputs") || json_is_array(inputs));
    for (size_t i = 0; sound && i < json_array_size(inputs); i++)
        sound = json_is_string(json_array_get(inputs, i));
    if (!sound)
        return fail(error, ERROR_INPUT, "the manifest's \"package\" is missing or malformed");
    return (holds_only_strings(json_object_get(manifest, "aliases")) &&
            (!binaries || holds_only_strings(binaries))) ||
           fail(error, ERROR_INPUT,
                "the manifest's \"aliases\" and \"binaries\" must hold strings");
}

static bool check_about(const Selection *selection, Error *error) {
    const Spec *spec = selection->package->spec;
    const json_t *about = selection->about, *budgets = json_object_get(about, "max_errors");
    json_auto_t *fingerprint = fingerprint_of(selection->package);
    if (!string_equal(json_text_at(about, "kernel"), spec->name) ||
        !string_equal(json_text_at(about, "language"), spec_language_name(spec)) ||
        !json_equal(json_object_get(about, "fingerprint"), fingerprint))
        return fail(error, ERROR_INPUT,
                    "the manifest's kernel, language or fingerprint is not that of its package");
    double above = INFINITY;
    for (size_t i = 0; i < json_array_size(budgets); i++) {
        double budget = json_number_value(json_array_get(budgets, i));
        if (budget < 0 || budget >= above)
            return fail(error, ERROR_INPUT, "the manifest's max_errors must fall, to 0 at least");
        above = budget;
    }
    return selection_row_count(selection) || fail(error, ERROR_INPUT, "the manifest has no rows");
}

static bool check_entry(const Selection *selection, const Entry *entry, Error *error) {
    const Spec *spec = selection->package->spec;
    const Target *target = &entry->target;
    if (!check_shape_fits(spec, target->shape, error) ||
        (spec->traits->runs_kernels && !spec_variant(spec, &target->device, error)))
        return false;
    if (selection_find(selection, target) != entry)
        return fail(error, ERROR_INPUT, "it repeats an earlier device and shape");
    bool only_winners = true; // a row that other shapes cannot count on may have a stand-in
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (!check_config_fits(spec, row->config, error))
            return false;
        if (!json_is_object(json_object_get(row->trial.details, "resources")))
            return fail(error, ERROR_INPUT, "a row lacks its resources");
        if (i && only_winners && row->trial.error >= row[-1].trial.error)
            return fail(error, ERROR_INPUT, "the errors of its rows must fall");
        only_winners &= row_error_elsewhere(row) == row->trial.error;
    }
    return true;
}

static bool check_manifest(const json_t *manifest, Error *error) {
    Selection selection = {0};
    bool good = name_check_new_release(json_text_at(manifest, "release"), error) &&
                check_containers(manifest, error) && manifest_parse(manifest, &selection, error) &&
                check_about(&selection, error);
    for (size_t i = 0; good && i < selection.entry_count; i++)
        good = check_entry(&selection, &selection.entries[i], error) ||
               fail_within(error, "the manifest's targets[%zu]", i);
    if (!good) // a device that the spec does not suit is here the sender's fault
        error->kind = ERROR_INPUT;
    selection_free(&selection);
    return good;
}

bool add_release(Call *call, Error *error) {
    json_auto_t *manifest = call_json(call, NULL, error);
    if (!manifest || !check_manifest(manifest, error))
        return false;
    call->refusal = 409;
    return releases_add(call->database, manifest, error) &&
           call_reply(call, 201,
                      releases_describe(call->database, json_text_at(manifest, "release"), error));
}
