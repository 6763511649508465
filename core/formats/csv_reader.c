#include "core/formats/csv_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " ", "\t", "\u00a0", "\u202f", "\ufeff"

// The length of the first of these that the text starts with, or 0.
static size_t prefix_length(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (*text == **prefixes && string_starts_with(text, *prefixes))
            return strlen(*prefixes);
    return 0;
}

static const char *skip_blanks(const char *next, char delimiter) {
    for (size_t length; *next != delimiter && (length = prefix_length(next, NAMES(BLANKS)));)
        next += length;
    return next;
}

static char *copy_trimmed(const char *cell) {
    const char *start = skip_blanks(cell, '\0'), *end = start;
    for (const char *next = start; *next; next = skip_blanks(end, '\0'))
        end = next + 1;
    return string_printf("%.*s", (int)(end - start), start);
}

// Spreadsheet errors such as #N/A and #REF! are not comments, or their row would silently vanish.
static bool starts_comment(const char *next) {
    if (*next != '#')
        return string_starts_with(next, "//");
    static const char capitals[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0";
    size_t length = strspn(next + 1, capitals);
    return !string_starts_with(next, "#N/A") &&
           !(length && (next[1 + length] == '!' || next[1 + length] == '?'));
}

static bool ends_cell(const CsvReader *reader) {
    return !*reader->next || *reader->next == '\n' || *reader->next == reader->delimiter;
}

static bool read_quoted(CsvReader *reader, Text *cell, Error *error) {
    for (reader->next++; *reader->next != '"' || *++reader->next == '"'; reader->next++) {
        if (!*reader->next)
            return fail(error, ERROR_INPUT, "a quote is never closed");
        reader->line += *reader->next == '\n';
        text_append(cell, reader->next, 1);
    }
    reader->next = skip_blanks(reader->next, reader->delimiter);
    return ends_cell(reader) || starts_comment(reader->next) ||
           fail(error, ERROR_INPUT, "text follows a closing quote; write a quote in a cell twice");
}

static bool read_cell(CsvReader *reader, Text *cell, Error *error) {
    reader->next = skip_blanks(reader->next, reader->delimiter);
    if (*reader->next == '"' && !read_quoted(reader, cell, error))
        return false;
    for (bool apart = true; !ends_cell(reader); reader->next++) {
        if (apart && starts_comment(reader->next)) {
            reader->next = strchrnul(reader->next, '\n');
            break;
        }
        apart = isblank((unsigned char)*reader->next);
        text_append(cell, reader->next, 1);
    }
    return true;
}

void csv_row_free(CsvRow *row) {
    for (size_t i = 0; i < row->count; i++)
        free(row->cells[i]);
    free(row->cells);
    row->cells = NULL;
    row->count = 0;
}

bool csv_read_row(CsvReader *reader, CsvRow *row, Error *error) {
    csv_row_free(row);
    row->line = reader->line;
    for (size_t column = 0;; column++, reader->next++) {
        AUTO_TEXT Text cell = {0};
        if (!read_cell(reader, &cell, error))
            return false;
        if (*skip_blanks(text_string(&cell), '\0')) {
            if (column >= MOST_COLUMNS)
                return fail(error, ERROR_INPUT, "there are more than %d columns", MOST_COLUMNS);
            while (row->count < column)
                *APPEND(row->cells, row->count) = string_copy("");
            *APPEND(row->cells, row->count) = copy_trimmed(text_string(&cell));
        }
        if (*reader->next != reader->delimiter)
            break;
    }
    reader->line++;
    reader->next += *reader->next == '\n';
    if (row->count && starts_comment(row->cells[0])) // a spreadsheet quotes one that has a comma
        csv_row_free(row);
    return true;
}

static size_t count_digits(const char *next) {
    return strspn(next, "0123456789");
}

// Copies the digits before the decimal mark. Returns their end, or NULL if they are badly grouped.
static const char *copy_whole_part(const char *next, char decimal, Text *plain) {
    const char *const *marks = NAMES(decimal == '.' ? "," : ".", "'", "\u2019", "_", BLANKS);
    size_t digits = count_digits(next), mark = prefix_length(next + digits, marks);
    if (mark && (digits < 1 || digits > 3 || *next == '0'))
        return NULL;
    for (; digits > 1 && *next == '0'; digits--)
        next++;
    text_append(plain, digits ? next : "0", digits ? digits : 1);
    const char *first_mark = next += digits;
    for (; mark && strncmp(next, first_mark, mark) == 0; next += mark + 3) {
        if (count_digits(next + mark) != 3)
            return NULL;
        text_append(plain, next + mark, 3);
    }
    return digits || (*next == decimal && count_digits(next + 1)) ? next : NULL;
}

json_t *cell_number(const char *cell, char decimal) {
    AUTO_TEXT Text plain = {0};
    size_t minus = prefix_length(cell, NAMES("-", "\u2212"));
    text_add(&plain, minus ? "-" : "");
    const char *next = copy_whole_part(cell + (minus ? minus : *cell == '+'), decimal, &plain);
    if (!next)
        return NULL;
    if (*next == decimal) {
        size_t digits = count_digits(++next);
        text_printf(&plain, ".%.*s0", (int)digits, next);
        next += digits;
    }
    if (*next && tolower((unsigned char)*next) != 'e')
        return NULL;
    text_add(&plain, next);
    return json_loads(plain.bytes, JSON_DECODE_ANY, NULL);
}

bool cell_bool(const char *cell, bool *truth) {
    // Spreadsheets write these in their user's language.
    static const char *const words[][2] = {
        {"false", "true"}, {"no", "yes"},          {"off", "on"},           {"falsch", "wahr"},
        {"faux", "vrai"},  {"falso", "verdadero"}, {"falso", "verdadeiro"}, {"falso", "vero"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *truth = strcasecmp(cell, words[i][1]) == 0;
        if (*truth || strcasecmp(cell, words[i][0]) == 0)
            return true;
    }
    return false;
}
