#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "core/text.h"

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
