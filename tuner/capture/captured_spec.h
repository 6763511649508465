// From a kernel's records to its spec, and to the calls.json that its launch.py and exports read.
#pragma once

#include "core/base/json.h"

typedef struct {
    json_t *spec, *calls;
    json_t *files; // the names of those among the records that the two need
} CapturedSpec;

// `kernel` is one of Records.kernels.
CapturedSpec captured_spec_make(const json_t *kernel, const char *name);
void captured_spec_free(CapturedSpec *captured);
