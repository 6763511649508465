// Strings: a growing buffer, and small helpers. Every `char *` returned is the caller's to free.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/base/memory.h"

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// A zeroed Text is empty. It may hold NUL bytes, and always has one after its end.
typedef struct {
    char *bytes;
    size_t length, capacity;
} Text;

void text_append(Text *text, const void *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_vprintf(Text *text, const char *format, va_list arguments);
// Adds the separator unless the text is empty.
void text_separate(Text *text, const char *separator);
// Adds the shortest decimal that reads back as the same finite double, with a point or exponent.
void text_add_real(Text *text, double value);
const char *text_string(const Text *text); // never NULL
char *text_take(Text *text);               // leaves the Text empty
void text_free(Text *text);
#define AUTO_TEXT __attribute__((cleanup(text_free)))

char *string_copy(const char *string);
char *string_copy_part(const char *string, size_t most);
char *string_printf(const char *format, ...) PRINTF_LIKE(1);
void string_copy_into(char *buffer, size_t size, const char *string); // cuts what does not fit
bool string_equal(const char *a, const char *b);
bool string_starts_with(const char *string, const char *prefix);
const char *string_after_byte_order_mark(const char *string); // if it has one
bool string_is_identifier(const char *string);
bool is_identifier_character(char character);
// With an underscore for each byte that no identifier has, and after `prefix` if it is empty or
// begins with a digit. The caller frees it.
char *string_to_identifier(const char *string, const char *prefix);
// Valid UTF-8 of at most `limit` bytes, with no control character but newline and tab and no white
// space at its end: safe for JSON, PostgreSQL and a terminal.
char *string_printable(const char *string, size_t limit);

// The ending of a noun that follows this number.
static inline const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

// Lists of names end with NULL.
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
int names_find(const char *const *names, const char *name); // -1 if absent
