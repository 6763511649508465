// The commands that use a fleet, one to a file.
#pragma once

#include "tuner/commands.h"

extern const Subcommand grant_command, revoke_command, credentials_command;
extern const Subcommand *const client_commands[]; // ends with NULL
