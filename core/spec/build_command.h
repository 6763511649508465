// The words of a spec's own build command, in which {name} stands for a value.
#pragma once

#include "core/base/json.h"

// Those that every command may use. The kernel's may also name its parameters.
extern const char *const build_command_placeholders[];

// Appends what the word becomes. A value is a string or a list of them; a list gives a word for
// each item where it stands alone, and is joined by spaces elsewhere. "${name}" is left for a
// shell.
bool build_command_expand(const char *word, const json_t *values, json_t *words, Error *error);
