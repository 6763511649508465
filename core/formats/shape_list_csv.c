// A shape list in CSV: a header that names shape keys, and then a row for each shape.
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "core/formats/csv_reader.h"
#include "core/formats/shape_list.h"

enum { LAST_HEADER_LINE = 1000 };

typedef struct {
    ShapeList *list;
    CsvRow header;
    const char *keys[MOST_COLUMNS]; // NULL for a column that holds no key
    size_t calls_column;            // MOST_COLUMNS if there is none
    CsvReader rows;                 // starts after the header
    bool has_point, has_comma;      // whether some number can only have this decimal mark
    int line;                       // for an error's message
    Error *error;
} Csv;

static bool is_for_notes(const char *heading) {
    for (const char *const *name = NAMES("note", "notes", "comment", "comments"); *name; name++)
        if (strcasecmp(heading, *name) == 0)
            return true;
    return false;
}

static bool is_unknown(const Csv *csv, const char *heading) {
    return *heading && !shape_list_key(csv->list, heading) && !is_for_notes(heading) &&
           !is_heading_of_calls(heading);
}

// 0 if the row names no key; above MOST_COLUMNS if it also names nothing unknown.
static size_t rank_as_header(const Csv *csv, const CsvRow *row) {
    size_t keys = 0, unknown = 0;
    for (size_t i = 0; i < row->count; i++) {
        keys += shape_list_key(csv->list, row->cells[i]) != NULL;
        unknown += is_unknown(csv, row->cells[i]);
    }
    return keys && !unknown ? keys + MOST_COLUMNS : keys;
}

static bool holds_only_numbers(const CsvRow *row) {
    for (size_t i = 0; i < row->count; i++) {
        json_auto_t *number = cell_number(row->cells[i], '.');
        if (!number)
            return false;
    }
    return row->count;
}

// Takes the line as the header if it names a key, with the delimiter that gives the most.
static void try_header(Csv *csv, const char *line, const char *rest, bool *is_blank,
                       bool *is_data) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        CsvReader reader = {line, csv->line, *delimiter};
        AUTO_CSV_ROW CsvRow row = {0};
        Error ignored;
        if (!csv_read_row(&reader, &row, &ignored))
            continue;
        *is_blank |= !row.count;
        *is_data |= holds_only_numbers(&row);
        if (rank_as_header(csv, &row) <= rank_as_header(csv, &csv->header))
            continue;
        csv_row_free(&csv->header);
        csv->header = row;
        csv->rows = (CsvReader){rest, reader.line, *delimiter};
        row = (CsvRow){0};
    }
}

// Lines above the header are a title, unless they look like a shape. A title may name a key too, so
// a header with unknown columns is replaced by a better one that follows it.
static bool find_header(Csv *csv, const char *text, const char *mark, int *data_line) {
    for (csv->line = 1; *text && csv->line <= LAST_HEADER_LINE; csv->line++) {
        size_t length = strcspn(text, "\n");
        AUTO_FREE char *line = string_printf("%.*s", (int)length, text);
        text += length + (text[length] == '\n');
        bool is_blank = false, is_data = false;
        if (string_starts_with(line, mark))
            try_header(csv, line + strlen(mark), text, &is_blank, &is_data);
        if (rank_as_header(csv, &csv->header) > MOST_COLUMNS ||
            (csv->header.count && csv->header.line < csv->line && !is_blank))
            break;
        if (is_data && !*data_line)
            *data_line = csv->line;
    }
    csv->line = csv->header.line;
    return csv->header.count;
}

// A column that is ignored may hold what a key without a column was meant to get.
static void note_missing_keys(const Csv *csv, const char *name, const json_t *present) {
    json_auto_t *missing = json_object();
    const char *key;
    json_t *usual;
    json_object_foreach ((json_t *)csv->list->defaults, key, usual)
        if (!json_object_get(present, key))
            json_object_set(missing, key, usual);
    AUTO_FREE char *settings = settings_to_text(missing);
    if (*settings)
        json_add_note(csv->list->notes, "%s: the keys without a column are as in the spec: %s",
                      name, settings);
}

static bool read_headings(Csv *csv, const char *name) {
    json_auto_t *present = json_object();
    for (size_t i = 0; i < csv->header.count; i++) {
        const char *heading = csv->header.cells[i];
        const char *key = csv->keys[i] = shape_list_key(csv->list, heading);
        if (!key && is_heading_of_calls(heading) && csv->calls_column == MOST_COLUMNS)
            csv->calls_column = i;
        if (key && json_object_get(present, key))
            return fail(csv->error, ERROR_INPUT, "columns %lld and %zu are both \"%s\"",
                        json_integer_at(present, key), i + 1, key);
        if (key)
            json_object_set_new(present, key, json_integer((json_int_t)i + 1));
    }
    bool ignores = false;
    for (size_t i = 0; i < csv->header.count; i++) {
        const char *heading = csv->header.cells[i];
        if (csv->keys[i] || i == csv->calls_column || !*heading || is_for_notes(heading))
            continue;
        if (!shape_list_ignore(csv->list, name, heading, present, csv->error))
            return false;
        ignores = true;
    }
    if (ignores)
        note_missing_keys(csv, name, present);
    return true;
}

static bool read_header(Csv *csv, const char *name, const char *text) {
    AUTO_FREE const char **keys = json_names(csv->list->defaults);
    int data_line = 0;
    // NumPy writes its header as a comment.
    if (!find_header(csv, text, "", &data_line) && !find_header(csv, text, "#", &data_line)) {
        AUTO_TEXT Text known = {0};
        for (const char **key = keys; *key; key++)
            text_printf(&known, "%s%s", key == keys ? "" : ", ", *key);
        csv->line = 1;
        return fail(csv->error, ERROR_INPUT, "expected a header that names some shape keys: %s",
                    text_string(&known));
    }
    if (data_line && data_line < csv->line) {
        csv->line = data_line;
        return fail(csv->error, ERROR_INPUT, "these numbers stand above the header, on line %d",
                    csv->header.line);
    }
    return read_headings(csv, name);
}

static const json_t *default_of(const Csv *csv, size_t column) {
    return csv->keys[column] ? json_object_get(csv->list->defaults, csv->keys[column]) : NULL;
}

// A faulty row ends this scan, and is reported when the rows are read.
static void find_decimal_marks(Csv *csv) {
    CsvReader reader = csv->rows;
    AUTO_CSV_ROW CsvRow row = {0};
    Error ignored;
    for (size_t seen = 0;
         seen <= MOST_LISTED_SHAPES && *reader.next && csv_read_row(&reader, &row, &ignored);
         seen += row.count > 0) {
        for (size_t i = 0; i < row.count; i++) {
            if (!json_is_number(default_of(csv, i)) && i != csv->calls_column)
                continue;
            json_auto_t *by_point = cell_number(row.cells[i], '.');
            json_auto_t *by_comma = cell_number(row.cells[i], ',');
            csv->has_point |= by_point && !by_comma;
            csv->has_comma |= by_comma && !by_point;
        }
    }
}

// Leaves `number` NULL if the cell holds none.
static bool read_number(const Csv *csv, const char *cell, size_t column, json_t **number) {
    json_auto_t *by_point = cell_number(cell, '.');
    json_auto_t *by_comma = cell_number(cell, ',');
    bool point = by_point;
    if (by_point && by_comma && json_number_value(by_point) != json_number_value(by_comma)) {
        // Where commas separate the cells, an integer "4,096" and a real 1.125 can be trusted.
        bool plausible = csv->rows.delimiter == ',' && !csv->has_comma &&
                         (strchr(cell, '.') != NULL) == json_is_real(default_of(csv, column));
        point = csv->has_point || plausible;
        if (csv->has_point == csv->has_comma && !plausible) {
            AUTO_FREE char *first = json_to_line(by_point), *second = json_to_line(by_comma);
            return fail(csv->error, ERROR_INPUT,
                        "%s: \"%s\" may mean %s or %s; write it without grouping digits, or with "
                        "four decimals",
                        csv->keys[column] ? csv->keys[column] : "calls", cell, first, second);
        }
    }
    *number = json_incref(point ? by_point : by_comma);
    return true;
}

static bool read_cell(const Csv *csv, const char *cell, size_t column, json_t *given) {
    const char *key = csv->keys[column];
    const json_t *default_value = default_of(csv, column);
    if (!*cell) { // it may mean the cell above as well as the spec's value
        AUTO_FREE char *usual = json_to_line(default_value);
        return fail(csv->error, ERROR_INPUT, "%s: the cell is empty; the spec's first shape has %s",
                    key, usual);
    }
    for (const char *next = cell; *next; next++)
        if (iscntrl((unsigned char)*next))
            return fail(csv->error, ERROR_INPUT,
                        "%s: the cell holds a tab, a line break or another control character", key);
    json_t *value = NULL;
    bool truth;
    if (json_is_string(default_value))
        value = json_string(cell);
    else if (cell_bool(cell, &truth))
        value = json_boolean(truth);
    else if (!read_number(csv, cell, column, &value))
        return false;
    AUTO_FREE char *shown = string_printable(cell, 60);
    return shape_list_set(csv->list, given, key, value) ||
           fail(csv->error, ERROR_INPUT, "%s: expected %s, not \"%s\"", key,
                json_is_boolean(default_value) ? "true or false" : "a number", shown);
}

// pandas and R number their rows in a first column that has no heading.
static bool may_be_ignored(const Csv *csv, const char *cell, size_t column) {
    return !*cell || (column < csv->header.count && *csv->header.cells[column]) ||
           (column == 0 && !cell[strspn(cell, "0123456789")]);
}

static bool read_row(const Csv *csv, const CsvRow *row, json_t *given) {
    for (size_t i = 0; i < row->count; i++)
        if (!csv->keys[i] && !may_be_ignored(csv, row->cells[i], i))
            return fail(
                csv->error, ERROR_INPUT,
                "column %zu has no heading on line %d; a cell that holds \"%c\" needs quotes",
                i + 1, csv->header.line, csv->rows.delimiter);
    for (size_t i = 0; i < csv->header.count; i++)
        if (csv->keys[i] && !read_cell(csv, i < row->count ? row->cells[i] : "", i, given))
            return false;
    return true;
}

static bool read_calls(const Csv *csv, const CsvRow *row, double *calls) {
    if (csv->calls_column == MOST_COLUMNS)
        return true;
    const char *cell = csv->calls_column < row->count ? row->cells[csv->calls_column] : "";
    json_auto_t *count = NULL;
    if (!read_number(csv, cell, csv->calls_column, &count))
        return false;
    *calls = json_number_value(count);
    AUTO_FREE char *shown = string_printable(cell, 60);
    return (count && *calls >= 0) ||
           fail(csv->error, ERROR_INPUT, "%s: expected a number of calls, 0 or more, not \"%s\"",
                csv->header.cells[csv->calls_column], shown);
}

// As it does in files that were joined.
static bool repeats_header(const Csv *csv, const CsvRow *row) {
    bool same = row->count == csv->header.count;
    for (size_t i = 0; same && i < row->count; i++)
        same = strcasecmp(row->cells[i], csv->header.cells[i]) == 0;
    return same;
}

static bool read_rows(Csv *csv, const char *name) {
    AUTO_CSV_ROW CsvRow row = {0};
    while (*csv->rows.next) {
        if (!csv_read_row(&csv->rows, &row, csv->error))
            return fail_within(csv->error, "%s:%d", name, row.line);
        if (!row.count || repeats_header(csv, &row))
            continue;
        AUTO_FREE char *place = string_printf("%s:%d", name, row.line);
        json_auto_t *given = json_object();
        double calls = 1;
        if (!read_row(csv, &row, given) || !read_calls(csv, &row, &calls))
            return fail_within(csv->error, "%s", place);
        if (!shape_list_add(csv->list, given, calls, place, csv->error))
            return false;
    }
    return true;
}

bool shape_list_parse_csv(ShapeList *list, const char *name, const char *text, Error *error) {
    Csv csv = {list, .calls_column = MOST_COLUMNS, .error = error};
    bool read = read_header(&csv, name, text) || fail_within(error, "%s:%d", name, csv.line);
    if (read)
        find_decimal_marks(&csv);
    read = read && read_rows(&csv, name);
    csv_row_free(&csv.header);
    return read;
}
