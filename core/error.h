// Errors travel as values. A function that takes an Error returns false or NULL when it fails, and
// has then filled the Error in; otherwise it leaves the Error alone.
#pragma once

#include <stdbool.h>

// The values are the program's exit statuses.
typedef enum {
    ERROR_NONE = 0,
    ERROR_FAILED = 1,      // the work was done, and its answer is no
    ERROR_INPUT = 2,       // the user can mend it in a file or on the command line
    ERROR_ENVIRONMENT = 3, // the machine lacks something, or broke
    ERROR_SIGNAL = 128,    // plus the number of the signal that stopped the work
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[4096];
} Error;

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// The arguments may point into the error's own message.
void error_set(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
// Puts "context: " before the message.
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);
// Sets the error, with ": " and the text of errno after the message.
void error_from_errno(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

// For `return fail(...)`.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_within(...) (error_prefix(__VA_ARGS__), false)
#define fail_errno(...) (error_from_errno(__VA_ARGS__), false)
