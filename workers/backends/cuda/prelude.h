// A recipe's macros go at the head of its source. As -D they would also rewrite NVRTC's built-in
// header, which has names as common as `width`.
#pragma once

#include "core/plan/compilation.h"

// Kernel Tuner's unroll factors become constants instead, since a pragma expands no macro, and a
// factor of 0 blanks its pragmas. Lines keep their numbers. The caller frees the result.
// `forced` names the headers that come between the two.
char *source_with_prelude(const Compilation *compilation, const json_t *forced, const char *source);
