// Kernel Tuner's way with parameters that are named like loop_unroll_factor_k.
#pragma once

#include <jansson.h>

// The source with each factor declared as a constant, and without the `#pragma unroll` lines of
// those that are zero. Lines keep their numbers. The caller frees it.
char *unroll_factors_declare(const json_t *factors, const char *source);
