#include "tuner/client/commands.h"

const Subcommand *const client_commands[] = {
    &submit_command, &campaigns_command, &status_command,      &workers_command,
    &pause_command,  &resume_command,    &cancel_command,      &delete_command,
    &grant_command,  &revoke_command,    &credentials_command, NULL};
