// Every command, in the order in which the help shows them.
#pragma once

#include "tuner/cli/arguments.h"

typedef struct {
    const char *title;
    const Subcommand *const *commands; // ends with NULL
} CommandGroup;

extern const CommandGroup command_groups[]; // ends with a zeroed one
extern const char program_summary[], operands_explained[];

const Subcommand *command_find(const char *name, Error *error);
