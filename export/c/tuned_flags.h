// Makes a C library's kernel mean what it meant in tuning, whatever flags its user compiles with.
#pragma once

#include "export/table/selection.h"

// The flags in CC and then the spec's, with each -Wp list taken apart.
json_t *tuned_flags(const Selection *selection);
// Whether a predefined macro tells of an instruction set.
bool is_target_macro(const char *name);
// Appends the kernel's copies within directives that apply those flags. What no directive can apply
// stops a build that lacks it, unless TILETUNE_TRIAL is defined.
void tuned_flags_enclose(const Selection *selection, const char *copies, Text *text);
