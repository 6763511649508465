#pragma once

#include "tuner/arguments.h"

extern const Subcommand launch_command;
