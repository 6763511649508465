#include "core/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicode/utf8.h>

static void reserve(Text *text, size_t more) {
    if (text->length + more < text->capacity)
        return;
    text->capacity = 2 * (text->length + more) + 32;
    text->bytes = reallocate(text->bytes, text->capacity, 1);
}

void text_append(Text *text, const void *bytes, size_t length) {
    reserve(text, length);
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_vprintf(Text *text, const char *format, va_list arguments) {
    char *formatted = NULL;
    int length = vasprintf(&formatted, format, arguments);
    if (length < 0)
        abort();
    text_append(text, formatted, (size_t)length);
    free(formatted);
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_separate(Text *text, const char *separator) {
    if (text->length)
        text_add(text, separator);
}

void text_add_real(Text *text, double value) {
    char digits[40];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    text_add(text, digits);
    text_add(text, strpbrk(digits, ".e") ? "" : ".0");
}

const char *text_string(const Text *text) {
    return text->bytes ? text->bytes : "";
}

char *text_take(Text *text) {
    char *bytes = text->bytes ? text->bytes : allocate(1, 1);
    *text = (Text){0};
    return bytes;
}

void text_free(Text *text) {
    free(text->bytes);
    *text = (Text){0};
}

char *string_copy(const char *string) {
    return string_printf("%s", string);
}

char *string_copy_part(const char *string, size_t most) {
    Text text = {0};
    text_append(&text, string, strnlen(string, most));
    return text_take(&text);
}

char *string_printf(const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text_take(&text);
}

void string_copy_into(char *buffer, size_t size, const char *string) {
    size_t length = strnlen(string, size - 1);
    while (length && (string[length] & 0xC0) == 0x80) // half a character would not be UTF-8
        length--;
    snprintf(buffer, size, "%.*s", (int)length, string);
}

bool string_equal(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool string_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool is_identifier_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

const char *string_after_byte_order_mark(const char *string) {
    return string + (string_starts_with(string, "\xef\xbb\xbf") ? 3 : 0);
}

bool string_is_identifier(const char *string) {
    if (!*string || isdigit((unsigned char)*string))
        return false;
    while (is_identifier_character(*string))
        string++;
    return !*string;
}

char *string_to_identifier(const char *string, const char *prefix) {
    bool needs_prefix = !*string || isdigit((unsigned char)*string);
    char *identifier = string_printf("%s%s", needs_prefix ? prefix : "", string);
    for (char *next = identifier; *next; next++)
        if (!is_identifier_character(*next))
            *next = '_';
    return identifier;
}

// The length of the printable UTF-8 character here, or 0 if there is none.
static size_t printable_length(const unsigned char *bytes) {
    int32_t length = 0;
    UChar32 code; // negative if the bytes are not UTF-8
    U8_NEXT(bytes, length, -1, code);
    bool printable = code == '\n' || code == '\t' || (code >= ' ' && code <= '~') || code >= 0xa0;
    return printable ? (size_t)length : 0;
}

char *string_printable(const char *string, size_t limit) {
    Text text = {0};
    while (*string) {
        size_t length = printable_length((const unsigned char *)string);
        size_t step = length ? length : 1;
        if (text.length + step > limit)
            break;
        if (*string != '\r')
            text_append(&text, length ? string : "?", step);
        string += step;
    }
    while (text.length && isspace((unsigned char)text.bytes[text.length - 1]))
        text.bytes[--text.length] = '\0';
    return text_take(&text);
}

int names_find(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (string_equal(names[i], name))
            return i;
    return -1;
}
