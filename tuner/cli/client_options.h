// The options that say where campaigns are stored: in a database, or behind a server.
#pragma once

#include "tuner/cli/arguments.h"
#include "tuner/client/client.h"

#define DATABASE_OPTION                                                                            \
    {                                                                                              \
        "--db", "ADDRESS",                                                                         \
            .help = "an outside PostgreSQL (default: $TILETUNE_DB, or the private one)",           \
            .is_secret = true                                                                      \
    }
// clang-format off
#define CLIENT_OPTIONS                                                                             \
    {"--server", "URL", .help = "ask this server, not a database (default: $TILETUNE_SERVER)"},    \
    {"--token-file", "FILE", .help = "holds the server's token (default: $TILETUNE_TOKEN)"},       \
    DATABASE_OPTION
// clang-format on

ClientOptions client_options(const Arguments *arguments);
