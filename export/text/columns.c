#include "export/text/columns.h"

#include <math.h>
#include <string.h>

#include "core/space/space.h"

void columns_start_row(Columns *columns) {
    if (!columns->rows)
        columns->rows = json_array();
    json_array_append_new(columns->rows, json_array());
}

void columns_cell(Columns *columns, const char *format, ...) {
    AUTO_TEXT Text cell = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&cell, format, arguments);
    va_end(arguments);
    json_array_append_new(json_array_get(columns->rows, json_array_size(columns->rows) - 1),
                          json_printable(text_string(&cell)));
}

void columns_time_cell(Columns *columns, double value) {
    if (value > 0 && isfinite(value))
        columns_cell(columns, "%.*f", (int)fmax(0, 3 - floor(log10(value))), value);
    else
        columns_cell(columns, "-");
}

void columns_energy_cell(Columns *columns, const Trial *trial) {
    columns_time_cell(columns, 1e3 * trial_metric(trial, METRIC_ENERGY));
}

void columns_error_cell(Columns *columns, double error) {
    if (error > 0)
        columns_cell(columns, "%.1e", error);
    else
        columns_cell(columns, error == 0 ? "0" : "-");
}

void columns_bytes_cell(Columns *columns, int64_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    double size = (double)bytes;
    for (; size >= 1000; unit++)
        size /= 1000;
    if (bytes > 0)
        columns_cell(columns, "%.4g %s", size, units[unit]);
    else
        columns_cell(columns, "-");
}

static int width_of(const json_t *cell) {
    int width = 0;
    for (const char *next = json_string_value(cell); *next; next++)
        width += (*next & 0xc0) != 0x80;
    return width;
}

json_t *shared_shape_keys(const json_t *shapes) {
    enum { MOST_KEYS_IN_A_COLUMN = 6 };
    json_t *shared = json_object(), *first = json_array_get(shapes, 0), *value;
    const char *key;
    if (json_object_size(first) <= MOST_KEYS_IN_A_COLUMN)
        return shared;
    json_object_foreach (first, key, value) {
        bool same = true;
        for (size_t i = 0; i < json_array_size(shapes); i++)
            same &= json_equal(json_object_get(json_array_get(shapes, i), key), value);
        if (same)
            json_object_set(shared, key, value);
    }
    return shared;
}

char *shape_cell_text(const json_t *shape, json_t *shared_keys) {
    json_auto_t *own_keys = json_copy((json_t *)shape);
    const char *key;
    json_t *value;
    json_object_foreach (shared_keys, key, value)
        json_object_del(own_keys, key);
    return settings_to_text(own_keys);
}

char *config_for_cell(const Results *results, const Target *target, const Row *row) {
    Space space = space_make(results->campaign.package->spec, target->shape, &target->device);
    json_auto_t *active = space_active_settings(&space, row->config);
    return settings_to_text(active);
}

void columns_write(Columns *columns, const char *alignments, Text *text) {
    AUTO_FREE int *widths = allocate(strlen(alignments), sizeof *widths);
    size_t index, column;
    json_t *row, *cell;
    json_array_foreach (columns->rows, index, row)
        json_array_foreach (row, column, cell)
            widths[column] = width_of(cell) > widths[column] ? width_of(cell) : widths[column];
    json_array_foreach (columns->rows, index, row) {
        int owed = 0; // spaces are written only before more text, so no line ends in them
        json_array_foreach (row, column, cell) {
            int padding = widths[column] - width_of(cell);
            bool right = alignments[column] == 'r';
            owed += right ? padding : 0;
            if (json_string_length(cell)) {
                text_printf(text, "%*s%s", owed, "", json_string_value(cell));
                owed = 0;
            }
            owed += 2 + (right ? 0 : padding);
        }
        text_add(text, "\n");
    }
    json_decref(columns->rows);
    columns->rows = NULL;
}

char *columns_aligned_heading(Columns *columns, const char *const *pairs) {
    AUTO_TEXT Text alignments = {0};
    columns_start_row(columns);
    for (; *pairs; pairs++) {
        const char *colon = strrchr(*pairs, ':');
        if (colon) {
            columns_cell(columns, "%.*s", (int)(colon - *pairs), *pairs);
            text_add(&alignments, colon + 1);
        }
    }
    return text_take(&alignments);
}

void columns_heading(Columns *columns, const char *const *names) {
    columns_start_row(columns);
    for (; *names; names++)
        columns_cell(columns, "%s", *names);
}
