#include "export/text/csv.h"

static void add_cell(Text *text, const json_t *value) {
    const char *string = json_string_value(value);
    AUTO_FREE char *tuple = json_is_array(value) ? json_to_line(value) : NULL;
    string = tuple ? tuple : string;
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

void csv_write_row(const json_t *row, const char *const *columns, const Spec *spec, Text *text) {
    AUTO_FREE const char **shape_keys = json_names(json_array_get(spec->shapes, 0));
    for (size_t i = 0; columns[i]; i++) {
        text_add(text, i ? "," : "");
        add_cell(text, json_object_get(row, columns[i]));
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

void csv_write_heading(const char *const *columns, const Spec *spec, Text *text) {
    AUTO_FREE const char **shape_keys = json_names(json_array_get(spec->shapes, 0));
    for (size_t i = 0; columns[i]; i++)
        text_printf(text, "%s%s", i ? "," : "", columns[i]);
    for (size_t i = 0; shape_keys[i]; i++)
        text_printf(text, ",shape.%s", shape_keys[i]);
    for (size_t i = 0; i < spec->parameter_count; i++)
        text_printf(text, ",config.%s", spec->parameters[i].name);
    text_add(text, "\r\n");
}

void csv_write(const json_t *rows, const char *const *columns, const Spec *spec, Text *text) {
    csv_write_heading(columns, spec, text);
    for (size_t i = 0; i < json_array_size(rows); i++)
        csv_write_row(json_array_get(rows, i), columns, spec, text);
}
