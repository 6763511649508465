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

// Gives 0 while there is no answer, and leaves the question open: a full pool of sessions keeps a
// new client waiting for good, but a busy machine only delays it.
static long ask_session_briefly(PGconn *connection) {
    bool is_waiting = PQtransactionStatus(connection) == PQTRANS_ACTIVE;
    if (!is_waiting && !PQsendQuery(connection, ASK))
        return 0;
    struct pollfd answer = {PQsocket(connection), POLLIN, 0};
    return poll(&answer, 1, is_waiting ? 0 : PATIENCE_MS) > 0 ? read_session(connection) : 0;
}

static bool has_moved(PGconn *connection, long own) {
    long now = ask_session(connection);
    return now && now != own;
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
    bool shared = false;
    for (int i = 0; i < LOOKS && !shared; i++) {
        shared = ask_session_briefly(second) == own;
        // Two clients that only took turns would each keep one of two sessions given in rotation.
        for (int turn = 0; turn < 2 && !shared; turn++)
            shared = has_moved(connection, own);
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
