// A few connections to the database, which any thread may borrow.
#pragma once

#include "db/database.h"

typedef struct Connections Connections;

Connections *connections_new(const char *address); // opens none yet
// One that has just answered. Waits a few seconds if all are in use.
Database *connections_take(Connections *connections, Error *error);
void connections_give_back(Connections *connections, Database *database); // accepts NULL
void connections_free(Connections *connections); // all must be back; accepts NULL
