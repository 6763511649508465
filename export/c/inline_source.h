// One configuration of a C kernel as text that can share a file with the others.
#pragma once

#include "export/table/selection.h"

// A declaration that stands before each copy and after the last, if TILETUNE_TRIAL is defined.
#define COPY_BOUNDARY "extern int tiletune_copy_boundary;"

// Appends the recipe's source with its includes written in, and then `ending`, which may call its
// functions. Every name that the source defines at file scope gets the prefix, and every macro is
// undefined afterwards. The names that only a macro defines come from `source_facts`.
void inline_source(const Selection *selection, const json_t *recipe, const char *prefix,
                   const char *ending, Text *text);
