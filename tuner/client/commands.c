#include "tuner/client/commands.h"

const Subcommand *const client_commands[] = {NULL};
