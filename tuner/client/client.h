// How a command reaches the API: on a server if the user names one, and otherwise in this process,
// straight on the database.
#pragma once

#include "tuner/client/remote.h"
#include "tuner/commands/commands.h"

// clang-format off
#define CLIENT_OPTIONS                                                                             \
    {"--server", "URL", .help = "ask this server, not a database (default: $TILETUNE_SERVER)"},    \
    {"--token-file", "FILE", .help = "holds the server's token (default: $TILETUNE_TOKEN)"},       \
    DATABASE_OPTION
// clang-format on

// While it is open it has either a remote or a database. A zeroed one is closed.
typedef struct {
    Remote *remote;
    Database *database;
} Client;

// Makes no private cluster unless `what` is NULL: without one, the `what` called `name` is unknown.
bool client_open(Client *client, const Arguments *arguments, const char *what, const char *name,
                 Error *error);
void client_close(Client *client);
#define AUTO_CLIENT __attribute__((cleanup(client_close)))

// Targets are as in ApiRequest. A lost connection is made again by the next request.

// `body` may be NULL, and `answer` must be empty.
bool client_send(Client *client, const char *method, const char *target, const Text *body,
                 Text *answer, Error *error);
// The same with JSON both ways. The answer is an object.
json_t *client_call(Client *client, const char *method, const char *target, const json_t *body,
                    Error *error);
json_t *client_get(void *client, const char *target, Error *error); // an ApiGetter
// About one of a collection, as "campaigns", with a suffix such as "/pause" or "".
json_t *client_call_on(Client *client, const char *method, const char *collection, const char *name,
                       const char *suffix, Error *error);

// All the items of a collection. Makes no private cluster: without one, there are none.
json_t *client_list(const Arguments *arguments, const char *collection, Error *error);
