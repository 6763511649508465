#pragma once

#include "tuner/cli/arguments.h"

extern const Subcommand launch_command;
