#include "core/base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

enum { LONGEST_COMPARED = 64 };

static void compose(Error *error, const char *format, va_list arguments, const char *cause) {
    AUTO_TEXT Text text = {0};
    text_vprintf(&text, format, arguments);
    if (cause)
        text_printf(&text, ": %s", cause);
    AUTO_FREE char *clean = string_printable(text_string(&text), sizeof error->message - 1);
    string_copy_into(error->message, sizeof error->message, clean);
}

void error_set(Error *error, ErrorKind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, NULL);
    va_end(arguments);
    error->kind = kind;
}

void error_prefix(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, error->message);
    va_end(arguments);
}

void error_from_errno(Error *error, ErrorKind kind, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, cause);
    va_end(arguments);
    error->kind = kind;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// Insertions, deletions, replacements and swaps of neighbours, whatever the case.
static size_t edit_distance(const char *a, const char *b) {
    size_t rows = strnlen(a, LONGEST_COMPARED), columns = strnlen(b, LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            cost[i][j] =
                smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = smaller(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *nearest_name(const char *name, const char *const *known) {
    const char *nearest = NULL;
    size_t least = LONGEST_COMPARED;
    for (; *known; known++) {
        size_t distance = edit_distance(name, *known);
        size_t longer = strlen(name) > strlen(*known) ? strlen(name) : strlen(*known);
        bool abbreviates = strlen(name) >= 3 && string_starts_with(*known, name);
        if (distance < least && (2 * distance <= longer || abbreviates)) {
            nearest = *known;
            least = distance;
        }
    }
    return nearest;
}

static void set_unknown(Error *error, const char *what, const char *name, const char *const *known,
                        bool always_list) {
    const char *nearest = nearest_name(name, known);
    AUTO_TEXT Text hint = {0};
    if (nearest)
        text_printf(&hint, "; did you mean \"%s\"?", nearest);
    for (size_t i = 0; (always_list || !nearest) && known[i]; i++)
        text_printf(&hint, "%s%s",
                    i         ? ", "
                    : nearest ? " Known here: "
                              : "; known here: ",
                    known[i]);
    error_set(error, ERROR_INPUT, "unknown %s \"%s\"%s", what, name, text_string(&hint));
}

void error_unknown_name(Error *error, const char *what, const char *name,
                        const char *const *known) {
    set_unknown(error, what, name, known, false);
}

void error_unknown_choice(Error *error, const char *what, const char *name,
                          const char *const *known) {
    set_unknown(error, what, name, known, true);
}
