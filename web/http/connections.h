// A few connections to the database, which any thread may borrow.
#pragma once

#include <stdatomic.h>

#include "db/credentials.h"

typedef struct Connections Connections;

Connections *connections_new(const char *address, size_t most); // opens none yet
// One that has just answered. Waits a few seconds if all are in use.
Database *connections_take(Connections *connections, Error *error);
// The same, but it waits until `is_abandoned` is set.
Database *connections_await(Connections *connections, const atomic_bool *is_abandoned,
                            Error *error);
void connections_give_back(Connections *connections, Database *database); // accepts NULL
// credentials_check_token, on a connection that it borrows.
bool connections_check_token(Connections *connections, const char *token, Access *access,
                             Error *error);
void connections_free(Connections *connections); // all must be back; accepts NULL
