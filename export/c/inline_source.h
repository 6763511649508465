// One configuration of a C kernel as text that can share a file with the others.
#pragma once

#include "core/package.h"

// Appends the recipe's source with its includes written in, and then `ending`, which may call its
// functions. Every name that the source defines at file scope gets the prefix, and every macro is
// undefined afterwards. It reads the source without a preprocessor, so it misses a name that only
// a macro defines.
void inline_source(const Package *package, const json_t *recipe, const char *prefix,
                   const char *ending, Text *text);
