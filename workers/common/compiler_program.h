// In a compiler's process: runs a compiler that is a program of its own, such as gcc or nvcc.
#pragma once

#include "core/base/json.h"

// `command` is a list of words. A failure is ERROR_INPUT, or ERROR_SIGNAL plus the signal if the
// program was killed from outside.
bool compiler_run(const json_t *command, Error *error);
