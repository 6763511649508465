// The rows and cells of CSV, as spreadsheets save it and people type it. libcsv cannot read the
// latter: it has no comments, and either refuses 5" in a cell or lets a stray quote swallow rows.
#pragma once

#include "core/base/json.h"

typedef struct {
    const char *next; // UTF-8, whose lines end with "\n"
    int line;         // of `next`
    char delimiter;
} CsvReader;

// Cells have no blanks around them, and a row has no empty cells at its end, so a blank row or a
// comment has none at all.
typedef struct {
    int line;
    char **cells;
    size_t count;
} CsvRow;

enum { MOST_COLUMNS = 1000 };

// Replaces the row, which starts zeroed, with the next. Messages have no place: it is `row->line`.
bool csv_read_row(CsvReader *reader, CsvRow *row, Error *error);
void csv_row_free(CsvRow *row);
#define AUTO_CSV_ROW __attribute__((cleanup(csv_row_free)))

// The number in a cell, if `decimal` is its decimal mark, '.' or ','. The other mark, a space, an
// apostrophe or an underscore may group digits. NULL if it is no number, or does not fit.
json_t *cell_number(const char *cell, char decimal);
// False if the cell is not a word such as "true" or "no".
bool cell_bool(const char *cell, bool *truth);
