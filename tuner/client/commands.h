// The commands that use a fleet, one to a file.
#pragma once

#include "tuner/commands.h"

extern const Subcommand *const client_commands[]; // ends with NULL
