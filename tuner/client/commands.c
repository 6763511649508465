#include "tuner/client/commands.h"

const Subcommand *const client_commands[] = {&grant_command, &revoke_command, &credentials_command,
                                             NULL};
