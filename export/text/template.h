// Filling in the files of export/templates. In one, '@' stands for the prefix of the exported
// names, and $name or ${name} for a hole. A line that starts with "$?name " is left out if that
// hole is empty. What goes into a hole is not looked at again.
#pragma once

#include "core/base/json.h"

// `holes` is an object of strings.
void template_fill(Text *text, const char *pattern, const char *prefix, const json_t *holes);
// Appends to a hole.
void template_add(json_t *holes, const char *name, const char *format, ...) PRINTF_LIKE(3);
// The same, and frees the text.
void template_take(json_t *holes, const char *name, Text *text);
