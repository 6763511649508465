#include "web/http/connections.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "db/status.h"

enum { BILLION = 1000000000 };
static const double PATIENCE_SECONDS = 10, WAKE_SECONDS = 0.1;

struct Connections {
    char *address;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    Database **idle;
    size_t most, idle_count, lent_count;
};

Connections *connections_new(const char *address, size_t most) {
    Connections *connections = allocate(1, sizeof *connections);
    connections->address = string_copy(address);
    connections->idle = allocate(most, sizeof(Database *));
    connections->most = most;
    pthread_mutex_init(&connections->lock, NULL);
    pthread_cond_init(&connections->returned, NULL);
    return connections;
}

// Gives an idle connection, or NULL and the right to open one.
static bool reserve(Connections *connections, double seconds, Database **database) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + (long)(seconds * BILLION);
    until = (struct timespec){until.tv_sec + nanoseconds / BILLION, nanoseconds % BILLION};
    pthread_mutex_lock(&connections->lock);
    for (int late = 0; connections->lent_count == connections->most && !late;)
        late = pthread_cond_timedwait(&connections->returned, &connections->lock, &until);
    bool reserved = connections->lent_count < connections->most;
    connections->lent_count += reserved;
    *database =
        reserved && connections->idle_count ? connections->idle[--connections->idle_count] : NULL;
    pthread_mutex_unlock(&connections->lock);
    return reserved;
}

static void release(Connections *connections, Database *database) {
    pthread_mutex_lock(&connections->lock);
    if (database)
        connections->idle[connections->idle_count++] = database;
    connections->lent_count--;
    pthread_cond_signal(&connections->returned);
    pthread_mutex_unlock(&connections->lock);
}

// Only using a connection shows that the database has restarted.
static Database *renew(Connections *connections, Database *database, Error *error) {
    Error ignored;
    if (database && status_ping(database, &ignored))
        return database;
    database_close(database);
    database = database_open(connections->address, error);
    if (!database)
        release(connections, NULL);
    return database;
}

Database *connections_take(Connections *connections, Error *error) {
    Database *database;
    if (reserve(connections, PATIENCE_SECONDS, &database))
        return renew(connections, database, error);
    error_set(error, ERROR_ENVIRONMENT, "all %zu connections to the database are in use",
              connections->most);
    return NULL;
}

Database *connections_await(Connections *connections, const atomic_bool *is_abandoned,
                            Error *error) {
    for (Database *database; !*is_abandoned;)
        if (reserve(connections, WAKE_SECONDS, &database))
            return renew(connections, database, error);
    error_set(error, ERROR_ENVIRONMENT, "the client has left");
    return NULL;
}

void connections_give_back(Connections *connections, Database *database) {
    if (database)
        release(connections, database);
}

bool connections_check_token(Connections *connections, const char *token, Access *access,
                             Error *error) {
    Database *database = connections_take(connections, error);
    bool checked = database && credentials_check_token(database, token, access, error);
    connections_give_back(connections, database);
    return checked;
}

void connections_free(Connections *connections) {
    if (!connections)
        return;
    for (size_t i = 0; i < connections->idle_count; i++)
        database_close(connections->idle[i]);
    pthread_cond_destroy(&connections->returned);
    pthread_mutex_destroy(&connections->lock);
    free(connections->idle);
    free(connections->address);
    free(connections);
}
