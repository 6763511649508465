// How a command reaches the API: on a server if the user names one, and otherwise in this process,
// straight on the database.
#pragma once

#include "core/campaign/names.h"
#include "tuner/client/remote.h"

// Each is borrowed, and NULL if the user did not give it. The environment then decides.
typedef struct {
    const char *server; // a URL; "" rules out the environment's server
    const char *token_file;
    const char *database; // the address of an outside PostgreSQL
} ClientOptions;

// While it is open it has either a remote or a database. A zeroed one is closed.
typedef struct {
    Remote *remote;
    Database *database;
} Client;

// Opens the database to look up the `what` called `name`, such as a campaign. If that would create
// the private cluster, it reports the name as unknown instead.
Database *database_open_for_lookup(const char *given_address, const char *what, const char *name,
                                   Error *error);

// Opens a database in the same way, unless `what` is NULL: then it may create the private cluster.
bool client_open(Client *client, ClientOptions options, const char *what, const char *name,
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
// A request about one item of a collection such as "campaigns", with a suffix such as "/pause" or
// "".
json_t *client_call_on(Client *client, const char *method, const char *collection, const char *name,
                       const char *suffix, Error *error);

// All the items of a collection. Makes no private cluster: without one, there are none.
json_t *client_list(ClientOptions options, const char *collection, Error *error);
