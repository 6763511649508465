// The names under which vLLM's loaders look for tables.
#pragma once

#include "export/table/selection.h"

// `pattern` is the user's, or NULL for the loader's own name.
bool vllm_name_file(const char *pattern, const char *size_key, const Target *target, Text *name,
                    Error *error);
