// The tuned table as a C99 header that is also valid C++ and CUDA.
#include "export/c/header.h"

#include <ctype.h>
#include <float.h>

#include "core/base/embed.h"
#include "core/base/version.h"
#include "core/formats/recording/recording.h"
#include "export/c/index.h"
#include "export/formats.h"
#include "export/table/manifest.h"
#include "export/text/template.h"

EMBED_TEXT(header_template, "export/templates/header.h.in");
// Headers of any release may meet in one translation unit, so these two never change; a later
// addition gets a guard of its own.
EMBED_TEXT(shared_definitions, "export/templates/shared.h");
EMBED_TEXT(shared_arithmetic, "export/templates/arithmetic.h");

static void add_campaign(Text *text, const json_t *campaign) {
    text_add(text, " * Campaign:      ");
    c_add_string(text, json_text_at(campaign, "name"));
    text_printf(text, ", seed %lld, %s timing%s\n", json_integer_at(campaign, "seed"),
                json_text_at(campaign, "timing"),
                json_object_size(json_object_get(campaign, "inputs")) ? ", on its own inputs" : "");
    if (string_equal(json_text_at(campaign, "objective"), metric_table[METRIC_ENERGY].name))
        text_printf(text, " *                least energy at up to %g%% more time\n",
                    json_number_at(campaign, "max_slowdown"));
    if (json_object_get(campaign, "checked_against"))
        text_add(text,
                 " *                checked against the default configuration, not a reference\n");
}

static void add_device_model(Text *text, const json_t *device_model) {
    text_add(text, " * Device:        ");
    for (const char *const *key = NAMES("name", "compiler", "driver"); *key; key++) {
        if (!string_equal(*key, "name"))
            text_printf(text, ", %s ", *key);
        c_add_string(text, json_text_at(device_model, *key));
    }
    text_add(text, "\n");
}

static void fill_provenance(const Selection *selection, json_t *holes) {
    json_auto_t *manifest = manifest_make(selection);
    Text text = {0};
    if (*json_text_at(manifest, "release")) {
        text_add(&text, " * Release:       ");
        c_add_string(&text, json_text_at(manifest, "release"));
        text_add(&text, "\n");
    }
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(manifest, "campaigns"), index, item)
        add_campaign(&text, item);
    json_array_foreach (json_object_get(manifest, "devices"), index, item)
        add_device_model(&text, item);
    text_printf(&text, " * Sources:       %s\n * Error budgets:",
                hash_json(json_object_get(manifest, "fingerprint")).hex);
    bool by_shape = json_object_get(manifest, "budget_by_shape");
    text_add(&text, by_shape ? " by shape, and on the tuned ones at most" : "");
    json_array_foreach (json_object_get(manifest, "max_errors"), index, item)
        text_printf(&text, " %g", json_number_value(item));
    text_add(&text, "\n");
    template_take(holes, "provenance", &text);
}

static void fill_fields(const Listing *listing, json_t *holes) {
    for (int is_config = 0; is_config < 2; is_config++) {
        const CFields *fields = is_config ? &listing->config : &listing->shape;
        Text text = {0};
        for (size_t i = 0; i < fields->count; i++)
            text_printf(&text, "    %s%s;%s\n", c_type_prefix(fields->items[i].type),
                        fields->items[i].spelling,
                        !is_config && spec_key_is_exact(listing->spec, i) ? " /* exact */" : "");
        if (is_config)
            header_add_setup_fields(&text, listing->spec);
        text_add(&text, text.length ? "" : "    int unused;\n");
        template_take(holes, is_config ? "config_fields" : "shape_fields", &text);
    }
}

// As in "float", "unsigned int" or "cute::half_t": it cannot end a macro's argument.
static bool is_a_name(const char *string) {
    for (const char *next = string; *next; next++)
        if (!is_identifier_character(*next) && *next != ' ' && *next != ':')
            return false;
    return isalpha((unsigned char)*string) || *string == '_';
}

static bool has_only_names(const Parameter *parameter) {
    for (size_t i = 0; i < parameter->count; i++)
        if (parameter->values[i].kind != VALUE_STRING || !is_a_name(parameter->values[i].string))
            return false;
    return true;
}

static void fill_configs(const Listing *listing, json_t *holes) {
    Text text = {0};
    for (size_t i = 0; i < json_array_size(listing->configs.items); i++) {
        text_printf(&text, " \\\n    X(%zu", i);
        for (size_t j = 0; j < listing->config.count; j++) {
            const CField *field = &listing->config.items[j];
            const json_t *config = json_array_get(listing->configs.items, i);
            text_add(&text, ", ");
            if (has_only_names(&listing->spec->parameters[j]))
                text_add(&text, json_text_at(config, field->name));
            else
                c_add_field_value(&text, field, config);
        }
        text_add(&text, ")");
    }
    template_take(holes, "configs", &text);
    template_add(holes, "config_count", "%zu", json_array_size(listing->configs.items));
    for (size_t i = 0; i < listing->config.count; i++)
        template_add(holes, "parameter_list", ", %s", listing->config.items[i].name);
    for (const char *next = listing->prefix; *next; next++)
        template_add(holes, "upper", "%c", toupper((unsigned char)*next));
}

static void add_numbers(Text *text, const Line *line) {
    Trial none = {.error = line->error};
    const Trial *trial = line->row ? &line->row->trial : &none;
    // A recording has no interval.
    const double reals[] = {trial->ms, fmin(trial->ms_low, trial->ms),
                            fmax(trial->ms_high, trial->ms), trial->error};
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        text_add(text, ", ");
        text_add_real(text, reals[i]);
    }
    const json_t *needs = json_object_get(trial->details, "resources");
    text_printf(text, ", {%lld, %lld, %lld, %lld, %lld}", json_integer_at(needs, "registers"),
                json_integer_at(needs, "spill_bytes"), json_integer_at(needs, "threads"),
                json_integer_at(needs, "shared_bytes"), json_integer_at(needs, "workspace_bytes"));
}

static void add_line(Listing *listing, const Line *line, Text *text) {
    static const char *const origins[] = {[ORIGIN_MEASURED] = "MEASURED",
                                          [ORIGIN_REPLAYED] = "REPLAYED",
                                          [ORIGIN_IMPORTED] = "IMPORTED"};
    static const char *const inputs[] = {[INPUTS_SPEC] = "SPEC",
                                         [INPUTS_VARIED] = "VARIED",
                                         [INPUTS_USER] = "USER",
                                         [INPUTS_UNKNOWN] = "UNKNOWN"};
    const Target *target = line->row ? &line->entry->target : NULL;
    AUTO_TEXT Text setup_values = {0};
    header_add_setup_values(&setup_values, &listing->arrays, listing->spec, line->row);
    text_printf(text, "    {%d, ", target ? (int)listing_device(listing, &target->device) : -1);
    listing_add_struct(text, &listing->shape, target ? target->shape : NULL, "");
    text_add(text, ", ");
    listing_add_struct(text, &listing->config, line->config, text_string(&setup_values));
    add_numbers(text, line);
    text_printf(text, ", TILETUNE_ORIGIN_%s, %zu, %zu",
                target ? origins[device_origin(&target->device)] : "DEFAULT", line->config_index,
                line->rule);
    bool own_shape_only = isinf(line->scaled_error);
    text_printf(text, ", TILETUNE_INPUTS_%s, %d, ", inputs[line->inputs], own_shape_only);
    text_add_real(text, own_shape_only ? 0 : line->scaled_error);
    if (listing->spec->footprint.tree)
        text_printf(text, ", %lld", line->row ? (long long)line->row->trial.footprint_bytes : 0);
    text_add(text, "},\n");
}

static void fill_budgets(const Listing *listing, json_t *holes) {
    const json_t *about = listing->selection->about,
                 *by_shape = json_object_get(about, "budget_by_shape");
    double most = by_shape
                      ? json_number_at(by_shape, "at_most")
                      : json_number_value(json_array_get(json_object_get(about, "max_errors"), 0));
    Text own = {0}, ceiling = {0};
    if (listing->spec_budget)
        text_add(&own, listing->spec_budget);
    else
        text_add_real(&own, listing->spec->max_error);
    text_add_real(&ceiling, isnan(most) ? DBL_MAX : most);
    template_take(holes, "spec_budget", &own);
    template_take(holes, "ceiling", &ceiling);
    template_add(holes, listing->spec_budget ? "scaled" : "unscaled", "yes");
    template_add(holes, by_shape ? "by_shape" : "one_budget", "yes");
}

static void fill_rows(Listing *listing, json_t *holes) {
    Text devices = {0}, rows = {0}, defaults = {0}, rules = {0};
    for (size_t i = 0; i < listing->device_count; i++) {
        const Device *device = listing->devices[i];
        text_add(&devices, "    {");
        c_add_string(&devices, device->name);
        text_printf(&devices, ", %d, %d},\n", device->capability, device->sm_count);
    }
    for (size_t i = 0; i < listing->line_count; i++)
        add_line(listing, &listing->lines[i], i < listing->row_count ? &rows : &defaults);
    for (size_t i = 0; i < json_array_size(listing->rules.items); i++)
        text_printf(&rules, "    case %zu:\n        return %s;\n", i,
                    json_string_value(json_array_get(listing->rules.items, i)));
    if (listing->for_library || listing->spec_budget || strstr(text_string(&rules), "tiletune_"))
        template_add(holes, "arithmetic", "%s", shared_arithmetic);
    template_take(holes, "devices", &devices);
    template_take(holes, "rows", &rows);
    template_take(holes, "defaults", &defaults);
    template_take(holes, "rules", &rules);
    template_add(holes, "tables", "%s", text_string(&listing->arrays.definitions));
    template_add(holes, "device_count", "%zu", listing->device_count);
    template_add(holes, "default_count", "%zu", listing->line_count - listing->row_count);
}

void header_write(Listing *listing, const char *library, Text *text) {
    json_auto_t *holes =
        json_pack("{ss ss ss ss}", "kernel", listing->spec->name, "version", TILETUNE_VERSION,
                  "shared", strstr(text_string(text), shared_definitions) ? "" : shared_definitions,
                  "library", library);
    if (spec_has_setup_outputs(listing->spec) || listing->for_library)
        template_add(holes, "includes", "#include <stddef.h>\n#include <stdint.h>\n");
    if (listing->spec->footprint.tree)
        template_add(holes, "footprint", "yes");
    fill_provenance(listing->selection, holes);
    fill_fields(listing, holes);
    fill_configs(listing, holes);
    fill_rows(listing, holes);
    fill_budgets(listing, holes);
    index_fill(listing, holes);
    if (strstr(text_string(text), shared_arithmetic))
        json_object_del(holes, "arithmetic");
    template_fill(text, header_template, listing->prefix, holes);
    manifest_seal(text, listing->selection);
}

static bool header_append(const Selection *selection, const char *prefix, Text *text,
                          Error *error) {
    Listing listing;
    bool opened = listing_open(&listing, selection, prefix, false, error);
    if (opened)
        header_write(&listing, "", text);
    listing_close(&listing);
    return opened;
}

static bool write_export(const Export *export, Files *files, Error *error) {
    return header_append(export->selection, export->prefix, files_add(files, export->path), error);
}

const ExportFormat header_format = {
    .description = "A table and its lookup, for C, C++ and CUDA",
    .write = write_export,
    .append = header_append,
    .suffix = "_tuned.h",
    .media_type = "text/x-c; charset=utf-8",
    .takes_prefix = true,
};
