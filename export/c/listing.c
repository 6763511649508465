#include "export/c/listing.h"

#include <stdlib.h>

#include "core/space/space.h"
#include "export/c/rules.h"
#include "export/table/device_variants.h"
#include "export/table/reach.h"

static bool collect_fields(Listing *listing, Error *error) {
    const Spec *spec = listing->spec;
    const json_t *first = json_array_get(spec->shapes, 0);
    AUTO_FREE const char **keys = json_names(first);
    for (const char **key = keys; *key; key++) {
        CType type = json_is_string(json_object_get(first, *key))      ? C_STRING
                     : selection_key_is_real(listing->selection, *key) ? C_DOUBLE
                                                                       : C_LONG_LONG;
        if (!c_fields_add(&listing->shape, &listing->arena, *key, type, error))
            return false;
    }
    for (size_t i = 0; i < spec->parameter_count; i++) {
        CType type = C_INT;
        for (size_t j = 0; j < spec->parameters[i].count; j++)
            type = c_widen(type, spec->parameters[i].values[j]);
        if (!c_fields_add(&listing->config, &listing->arena, spec->parameters[i].name, type, error))
            return false;
    }
    return true;
}

size_t listing_device(const Listing *listing, const Device *device) {
    size_t index = 0;
    while (index < listing->device_count && !devices_are_alike(listing->devices[index], device))
        index++;
    return index;
}

Translator listing_translator(Listing *listing, const Line *line) {
    const Target *target = line->entry ? &line->entry->target : NULL;
    Translator translator = {listing->spec, &listing->shape,
                             variables_make(listing->spec, line->config,
                                            target ? target->shape : NULL,
                                            target ? &target->device : NULL),
                             .arena = &listing->arena};
    for (size_t i = 0; i < listing->spec->parameter_count; i++)
        translator.known[SLOT_PARAMETERS + i] = true;
    for (size_t i = 0; target && i < listing->shape.count; i++)
        translator.known[SLOT_SHAPE + i] = spec_key_is_exact(listing->spec, i);
    translator.known[SLOT_ARCH] = target;
    return translator;
}

// Takes the line's configuration.
static void add_line(Listing *listing, Line line, const Variant *variant) {
    AUTO_FREE char *rule =
        rule_for(listing_translator(listing, &line), &line, variant, listing->for_library);
    bool useful = line.row || (isfinite(line.scaled_error) && !string_equal(rule, "0"));
    if (useful && !line.row) {
        size_t known = json_array_size(listing->defaults.items);
        useful = json_set_add(&listing->defaults, json_pack("[O?s]", line.config, rule)) == known;
    }
    if (!useful) {
        json_decref(line.config);
        return;
    }
    line.rule = json_set_add(&listing->rules, json_string(rule));
    line.config_index = json_set_add(&listing->configs, json_incref(line.config));
    *APPEND(listing->lines, listing->line_count) = line;
}

// Takes the configuration.
static void add_default(Listing *listing, const Entry *entry, json_t *config,
                        const Variant *variant, DefaultError worst) {
    add_line(listing,
             (Line){entry, NULL, config, worst.error, worst.scaled, .inputs = worst.inputs},
             variant);
}

static void add_row(Listing *listing, const Entry *entry, const Row *row) {
    double scaled = scaled_error(listing->spec, entry->target.shape, row_error_elsewhere(row));
    int inputs = names_find(error_inputs_names, json_text_at(row->trial.details, "error_inputs"));
    add_line(listing,
             (Line){entry, row, json_incref(row->config), row->trial.error, scaled,
                    .inputs = (ErrorInputs)inputs},
             NULL);
}

static bool translate_budget(Listing *listing, Error *error) {
    const Spec *spec = listing->spec;
    if (!isnan(spec->max_error))
        return true;
    Translator translator = {spec, &listing->shape, .arena = &listing->arena};
    listing->spec_budget = translate_real(&translator, &spec->shape_max_error, error);
    return listing->spec_budget;
}

// A library holds the default only as it was compiled for some entry.
static void add_defaults(Listing *listing) {
    const Selection *selection = listing->selection;
    const Spec *spec = listing->spec;
    AUTO_FREE DefaultError *worst = allocate(spec->variant_count, sizeof *worst);
    for (size_t i = 0; i < spec->variant_count; i++) {
        const Variant *variant = &spec->variants[i];
        worst[i] = selection_default_error(selection, variant);
        if (!listing->for_library && variant->default_config)
            add_default(listing, NULL, json_incref(variant->default_config), variant, worst[i]);
    }
    for (size_t i = 0; listing->for_library && i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        Error ignored;
        const Variant *variant = spec_variant(spec, &entry->target.device, &ignored);
        Space space = space_make(spec, entry->target.shape, &entry->target.device);
        if (isfinite(entry->default_error))
            add_default(listing, entry, space_default(&space, variant), variant,
                        worst[variant - spec->variants]);
    }
}

bool listing_open(Listing *listing, const Selection *selection, const char *prefix,
                  bool for_library, Error *error) {
    *listing = (Listing){selection, selection->package->spec, prefix, for_library,
                         .arrays = {prefix, json_array()}};
    if (!collect_fields(listing, error) || !translate_budget(listing, error))
        return false;
    for (size_t i = 0; i < selection->entry_count; i++) {
        const Entry *entry = &selection->entries[i];
        if (listing_device(listing, &entry->target.device) == listing->device_count)
            *APPEND(listing->devices, listing->device_count) = &entry->target.device;
        for (size_t j = 0; j < entry->target.row_count; j++)
            add_row(listing, entry, &entry->target.rows[j]);
    }
    listing->row_count = listing->line_count;
    add_defaults(listing);
    return true;
}

void listing_close(Listing *listing) {
    for (size_t i = 0; i < listing->line_count; i++)
        json_decref(listing->lines[i].config);
    free(listing->lines);
    free(listing->devices);
    json_set_free(&listing->configs);
    json_set_free(&listing->rules);
    json_set_free(&listing->defaults);
    json_decref(listing->arrays.contents);
    text_free(&listing->arrays.definitions);
    arena_free(&listing->arena);
}

void listing_add_struct(Text *text, const CFields *fields, const json_t *settings,
                        const char *more) {
    text_add(text, "{");
    for (size_t i = 0; i < fields->count; i++) {
        text_add(text, i ? ", " : "");
        c_add_field_value(text, &fields->items[i], settings);
    }
    text_printf(text, "%s%s}", fields->count && *more ? ", " : "",
                fields->count || *more ? more : "0");
}
