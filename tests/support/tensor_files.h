// Writes tensor files into the sandbox, and returns their paths. Headers are written as for
// `parse`.
#pragma once

#include "tests/support/harness.h"

const char *write_npy(const char *name, const char *header, const void *data, size_t bytes);
const char *write_safetensors(const char *name, const char *header, const void *data, size_t bytes);
