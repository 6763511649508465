// RFC 4180, with a column for each shape key and each parameter.
#include <stdlib.h>

#include "export/formats.h"
#include "export/ranking.h"

static const char *const fixed_columns[] = {
    "id",       "device",       "status", "ms",        "ms_low",        "ms_high",
    "brief_ms", "sustained_ms", "error",  "row_error", "element_error", "finalist",
    "frontier", "message",      NULL};

static void add_cell(Text *text, const json_t *value) {
    const char *string = json_string_value(value);
    if (!string) {
        if (!json_is_null(value))
            text_add_json(text, value, 0);
        return;
    }
    bool quoted = strpbrk(string, ",\"\n\r");
    text_add(text, quoted ? "\"" : "");
    if (*string && strchr("=+-@\t\r", *string)) // a spreadsheet would run it as a formula
        text_add(text, "'");
    for (; *string; string++)
        text_append(text, *string == '"' ? "\"\"" : string, *string == '"' ? 2 : 1);
    text_add(text, quoted ? "\"" : "");
}

static void add_line(Text *text, const json_t *row, const char *const *shape_keys,
                     const Spec *spec) {
    for (size_t i = 0; fixed_columns[i]; i++) {
        text_add(text, i ? "," : "");
        add_cell(text, json_object_get(row, fixed_columns[i]));
    }
    for (size_t i = 0; shape_keys[i]; i++) {
        text_add(text, ",");
        add_cell(text, json_object_get(json_object_get(row, "shape"), shape_keys[i]));
    }
    for (size_t i = 0; i < spec->parameter_count; i++) {
        text_add(text, ",");
        add_cell(text, json_object_get(json_object_get(row, "config"), spec->parameters[i].name));
    }
    text_add(text, "\r\n");
}

void write_results_csv(const Results *results, Text *text) {
    const Spec *spec = results->campaign.package->spec;
    AUTO_FREE const char **shape_keys = json_names(json_array_get(spec->shapes, 0));
    for (size_t i = 0; fixed_columns[i]; i++)
        text_printf(text, "%s%s", i ? "," : "", fixed_columns[i]);
    for (size_t i = 0; shape_keys[i]; i++)
        text_printf(text, ",shape.%s", shape_keys[i]);
    for (size_t i = 0; i < spec->parameter_count; i++)
        text_printf(text, ",config.%s", spec->parameters[i].name);
    text_add(text, "\r\n");
    for (size_t i = 0; i < results->target_count; i++) {
        RowList rows = ranking_order(&results->targets[i], true);
        for (size_t j = 0; j < rows.count; j++) {
            json_auto_t *row = row_to_json(&results->targets[i], rows.items[j]);
            add_line(text, row, shape_keys, spec);
        }
        free(rows.items);
    }
}
