// The commands that keep running.
#pragma once

#include "tuner/commands/commands.h"

extern const Subcommand serve_command, worker_command;
