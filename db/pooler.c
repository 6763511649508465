#include "db/pooler.h"

#include <poll.h>
#include <stdlib.h>

enum { PATIENCE_MS = 1000, LOOKS = 4 };
static const char ASK[] = "SELECT pg_backend_pid()";

// Gives 0 after a failure.
static long read_session(PGconn *connection) {
    long process = 0;
    for (PGresult *result; (result = PQgetResult(connection)); PQclear(result))
        if (PQntuples(result))
            process = strtol(PQgetvalue(result, 0, 0), NULL, 10);
    return process;
}

static long ask_session(PGconn *connection) {
    return PQsendQuery(connection, ASK) ? read_session(connection) : 0;
}

// A pool of sessions that is full keeps a new client waiting.
static long ask_session_briefly(PGconn *connection) {
    return PQsendQuery(connection, ASK) &&
                   poll(&(struct pollfd){PQsocket(connection), POLLIN, 0}, 1, PATIENCE_MS) > 0
               ? read_session(connection)
               : 0;
}

static PGconn *connect_like(PGconn *connection) {
    PQconninfoOption *options = PQconninfo(connection);
    size_t count = 0;
    while (options && options[count].keyword)
        count++;
    AUTO_FREE const char **keys = allocate(count + 1, sizeof *keys);
    AUTO_FREE const char **values = allocate(count + 1, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        keys[i] = options[i].keyword;
        values[i] = options[i].val;
    }
    PGconn *second = PQconnectdbParams(keys, values, 0);
    PQconninfoFree(options);
    return second;
}

// A pooler does not say which mode it is in. But in transaction mode it either gives this client
// another session, or gives this session to another client.
static bool is_shared(PGconn *connection, long own) {
    PGconn *second = connect_like(connection);
    bool shared = false, answers = true;
    for (int i = 0; i < LOOKS && !shared; i++) {
        long again = ask_session(connection);
        long other = answers ? ask_session_briefly(second) : 0;
        shared = (again && again != own) || other == own;
        answers = other;
    }
    PQfinish(second);
    return shared;
}

bool pooler_check(PGconn *connection, Error *error) {
    long own = ask_session(connection);
    if (!own)
        return fail(error, ERROR_ENVIRONMENT, "the database failed: %s",
                    PQerrorMessage(connection));
    // A pooler announces a made-up process, so a direct connection needs no more checks.
    return own == PQbackendPID(connection) || !is_shared(connection, own) ||
           fail(error, ERROR_INPUT,
                "the database is behind a pooler in transaction or statement mode, such as "
                "PgBouncer, where a campaign's lock would outlive its owner; connect to "
                "PostgreSQL directly, or set pool_mode = session for this database");
}
