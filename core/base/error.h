// Errors travel as values. A function that takes an Error returns false or NULL when it fails, and
// has then filled the Error in; otherwise it leaves the Error alone.
#pragma once

#include "core/base/text.h"

// The values are the program's exit statuses.
typedef enum {
    ERROR_NONE = 0,
    ERROR_FAILED = 1,      // the work ran, and its result is a failure
    ERROR_INPUT = 2,       // the user can fix it in a file or on the command line
    ERROR_ENVIRONMENT = 3, // the machine lacks something, or broke
    ERROR_SIGNAL = 128,    // plus the number of the signal that stopped the work
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[4096];
} Error;

// The arguments may point into the error's own message.
void error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
// Puts "context: " before the message.
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);
// Sets the error, with ": " and the text of errno after the message.
void error_from_errno(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

// The known name that this one may be a misspelling of, or NULL.
const char *nearest_name(const char *name, const char *const *known);
// Fails with `unknown WHAT "name"`, then the nearest known name, or else all of them.
void error_unknown_name(Error *error, const char *what, const char *name, const char *const *known);
// The same, but it lists the known names even if one is near.
void error_unknown_choice(Error *error, const char *what, const char *name,
                          const char *const *known);

// For `return fail(...)`.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)
#define fail_errno(...) (error_from_errno(__VA_ARGS__), false)
#define fail_unknown(...) (error_unknown_name(__VA_ARGS__), false)
