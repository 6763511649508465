#pragma once

#include "tuner/cli/arguments.h"

// Says what a backup holds, as `verb` it: on stderr, or with --json on stdout.
bool report_rows(const Arguments *arguments, const char *verb, const json_t *counts, Error *error);
