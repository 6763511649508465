// RFC 4180, with no cell that a spreadsheet would take for a formula.
#pragma once

#include "core/base/json.h"
#include "core/spec/spec.h"

// The named keys of each row, and then a column for each key of its shape and its config.
void csv_write(const json_t *rows, const char *const *columns, const Spec *spec, Text *text);
// The same, a line at a time.
void csv_write_heading(const char *const *columns, const Spec *spec, Text *text);
void csv_write_row(const json_t *row, const char *const *columns, const Spec *spec, Text *text);
