// The commands that use a fleet, one to a file.
#pragma once

#include "tuner/commands/commands.h"

extern const Subcommand submit_command, campaigns_command, status_command, workers_command,
    pause_command, resume_command, cancel_command, delete_command, grant_command, revoke_command,
    credentials_command;
