// Text in aligned columns, for people.
#pragma once

#include "core/campaign/campaign.h"

// A zeroed one is empty.
typedef struct {
    json_t *rows;
} Columns;

void columns_heading(Columns *columns, const char *const *names); // they end with NULL
// From "name:alignment" pairs that end with NULL, as in "ms:r"; an empty one is left out. Returns
// the alignments, which the caller frees.
char *columns_aligned_heading(Columns *columns, const char *const *pairs);
void columns_start_row(Columns *columns);
void columns_cell(Columns *columns, const char *format, ...) PRINTF_LIKE(2);
// A number to four significant digits or so, or "-" for NaN.
void columns_time_cell(Columns *columns, double value);
void columns_energy_cell(Columns *columns, const Trial *trial); // in millijoules
void columns_error_cell(Columns *columns, double error);
void columns_bytes_cell(Columns *columns, int64_t bytes); // such as "134.2 MB", or "-" for 0
// If shapes have many keys, those with the same value in all are written once, above the columns.
json_t *shared_shape_keys(const json_t *shapes);
char *shape_cell_text(const json_t *shape, json_t *shared_keys); // the caller frees it
// For a cell: the parameters that have an effect. The caller frees it.
char *config_for_cell(const Results *results, const Target *target, const Row *row);
// Appends the columns and empties them. `alignments` has 'l' or 'r' for each column.
void columns_write(Columns *columns, const char *alignments, Text *text);
