// For this folder: finding out whether a pooler, such as PgBouncer, shares sessions among clients.
#pragma once

#include <libpq-fe.h>

#include "core/base/error.h"

// Fails unless the connection keeps one session of PostgreSQL to itself. Locks, settings, cursors
// and prepared statements all need that. It leaves nothing behind in a session that is shared.
bool pooler_check(PGconn *connection, Error *error);
