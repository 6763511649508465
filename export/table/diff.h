// What differs between two tuned tables of one kernel. docs/releases.md describes both forms.
#pragma once

#include "export/table/selection.h"

json_t *diff_make(const Selection *old, const Selection *new);
void diff_write_text(const json_t *diff, Text *text);
