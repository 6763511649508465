// Whether stderr can be redrawn in place, and how much fits there.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t columns, rows; // each at least 2
} TerminalSize;

bool stderr_is_terminal(void);
TerminalSize terminal_size(void);
