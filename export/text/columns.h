// Text in aligned columns, for people.
#pragma once

#include "core/campaign/campaign.h"

// A zeroed Table is empty.
typedef struct {
    json_t *rows;
} Columns;

void columns_heading(Columns *table, const char *const *names); // they end with NULL
void columns_start_row(Columns *table);
void columns_cell(Columns *table, const char *format, ...) PRINTF_LIKE(2);
// A number to four significant digits or so, or "-" for NaN.
void columns_time_cell(Columns *table, double value);
void columns_error_cell(Columns *table, double error);
// Where shapes have many keys, those with one value in all of them are said once, above a table.
json_t *shared_shape_keys(const json_t *shapes);
char *shape_for_table(const json_t *shape, json_t *shared_keys); // the caller frees it
// For a cell: the parameters that have an effect. The caller frees it.
char *config_for_table(const Results *results, const Target *target, const Row *row);
// Appends the table and empties it. `alignments` has 'l' or 'r' for each column.
void columns_write(Columns *table, const char *alignments, Text *text);
