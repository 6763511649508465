// Notices and progress for the user. They go to stderr, so that stdout holds only a command's
// result.
#pragma once

#include "core/base/json.h"

// Prints one line.
void say(const char *format, ...) PRINTF_LIKE(1);
// Prints each string of the array as a line.
void say_notes(const json_t *notes);

typedef struct {
    size_t columns, rows; // each at least 2
} TerminalSize;

// Whether stderr can be redrawn in place.
bool stderr_is_terminal(void);
TerminalSize terminal_size(void);
