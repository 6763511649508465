// The command that runs a CUDA kernel's runner under compute-sanitizer.
#pragma once

#include "core/spec/spec.h"

extern const char *const sanitizer_tools[]; // ends with NULL

// An array of words. It watches every kernel that a candidate launches, and as few others as it
// can.
json_t *sanitizer_command(const Spec *spec, const char *tool);
