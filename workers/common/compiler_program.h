// In a compiler's process: runs a compiler that is a program of its own, such as gcc or nvcc.
#pragma once

#include "core/base/json.h"

// `command` is a list of words, and `output` is as in a Command. A failure is ERROR_INPUT, or
// ERROR_SIGNAL plus the signal if the program was killed from outside.
bool compiler_run(const json_t *command, int output, Error *error);
