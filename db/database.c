#include "db/database.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>

#include "db/cluster/cluster.h"
#include "db/pooler.h"

struct Database {
    Cluster *cluster; // NULL for an outside database
    char *address;
    PGconn *connection;
    const char *prepared;  // the statement that this connection has prepared, or NULL
    PendingQuery *pending; // or NULL
};

static void await_pending(Database *database);

static PGconn *idle_connection(Database *database) {
    await_pending(database);
    return database->connection;
}

const char *database_address(const char *option) {
    const char *address = option ? option : getenv("TILETUNE_DB");
    return address && *address ? address : NULL;
}

static void ignore_notice(void *context, const char *message) {
    (void)context, (void)message;
}

static bool connect_to(Database *database, const char *address, Error *error) {
    // What the address itself says overrides the settings before it.
    database->connection =
        PQconnectdbParams(NAMES("connect_timeout", "keepalives_idle", "tcp_user_timeout",
                                "fallback_application_name", "dbname", "client_encoding"),
                          NAMES("15", "30", "60000", "tiletune", address, "UTF8"), 1);
    if (PQstatus(database->connection) != CONNECTION_OK)
        return fail(error, ERROR_ENVIRONMENT, "could not connect to the database: %s",
                    PQerrorMessage(database->connection));
    PQsetNoticeProcessor(database->connection, ignore_notice, NULL);
    if (!database->cluster && !pooler_check(database->connection, error)) {
        PQfinish(database->connection);
        database->connection = NULL;
        return false;
    }
    return database_script(
        database,
        "SET extra_float_digits = 1; SET timezone = 0; SET cursor_tuple_fraction = 1;"
        "SET jit = off",
        error);
}

Database *database_open_unmigrated(const char *address, Error *error) {
    Database *database = allocate(1, sizeof *database);
    if (!address && (database->cluster = cluster_join(error)))
        address = cluster_connection_string(database->cluster);
    database->address = address ? string_copy(address) : NULL;
    if (address && connect_to(database, address, error))
        return database;
    database_close(database);
    return NULL;
}

Database *database_open(const char *address, Error *error) {
    Database *database = database_open_unmigrated(address, error);
    if (database && database_migrate(database, error))
        return database;
    database_close(database);
    return NULL;
}

bool database_reconnect(Database *database, Error *error) {
    PQfinish(idle_connection(database));
    database->connection = NULL;
    database->prepared = NULL;
    return (!database->cluster || cluster_revive(database->cluster, error)) &&
           connect_to(database, database->address, error) && database_migrate(database, error);
}

void database_close(Database *database) {
    if (!database)
        return;
    PQfinish(database->connection);
    cluster_leave(database->cluster);
    free(database->address);
    free(database);
}

const char *database_connection_string(const Database *database) {
    return database->address;
}

bool database_is_connected(const Database *database) {
    return PQstatus(database->connection) == CONNECTION_OK;
}

int database_major_version(const Database *database) {
    return PQserverVersion(database->connection) / 10000;
}

static bool succeeded(const Database *database, const PGresult *result, Error *error) {
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ||
           fail(error, ERROR_ENVIRONMENT, "the database failed: %s",
                PQerrorMessage(database->connection));
}

typedef enum { AS_TEXT, AS_BINARY } Format;

enum { JSON_TYPE = 114, BYTES_TYPE = 17, TEXT_TYPE = 25 };

// `second` may be NULL.
static PGresult *run_with(Database *database, const char *statement, json_t *input,
                          const Text *second, Oid type, Format rows) {
    AUTO_FREE char *text = input ? json_to_storable_line(input) : NULL;
    json_decref(input);
    return PQexecParams(idle_connection(database), statement, (text != NULL) + (second != NULL),
                        (Oid[]){JSON_TYPE, type}, NAMES(text, second ? text_string(second) : NULL),
                        (int[]){0, second ? (int)second->length : 0}, (int[]){AS_TEXT, AS_BINARY},
                        (int)rows);
}

static PGresult *run(Database *database, const char *statement, json_t *input) {
    return run_with(database, statement, input, NULL, 0, AS_TEXT);
}

static json_t *read_rows(const Database *database, PGresult *result, Error *error) {
    json_t *rows = succeeded(database, result, error) ? json_array() : NULL;
    for (int i = 0; rows && i < PQntuples(result); i++) {
        json_error_t fault;
        if (json_array_append_new(
                rows, json_loads(PQgetvalue(result, i, 0), JSON_DECODE_ANY, &fault)) != 0) {
            error_set(error, ERROR_ENVIRONMENT, "the database gave an unreadable row: %s",
                      fault.text);
            json_decref(rows);
            rows = NULL;
        }
    }
    PQclear(result);
    return rows;
}

json_t *database_query(Database *database, const char *statement, json_t *input, Error *error) {
    return read_rows(database, run(database, statement, input), error);
}

json_t *database_query_in_bulk(Database *database, const char *statement, json_t *input,
                               const json_t *bulk, Error *error) {
    AUTO_FREE char *text = json_to_storable_line(bulk);
    return read_rows(
        database,
        run_with(database, statement, input, &(Text){text, strlen(text), 0}, JSON_TYPE, AS_TEXT),
        error);
}

json_t *database_query_with_text(Database *database, const char *statement, json_t *input,
                                 const char *text, Error *error) {
    const Text borrowed = {(char *)text, strlen(text), 0};
    return read_rows(database, run_with(database, statement, input, &borrowed, TEXT_TYPE, AS_TEXT),
                     error);
}

static void await_pending(Database *database) {
    PendingQuery *pending = database->pending;
    if (!pending)
        return;
    database->pending = NULL;
    pending->rows = read_rows(database, PQgetResult(database->connection), &pending->error);
    // The commit comes after the rows, and can still fail.
    for (PGresult *later; (later = PQgetResult(database->connection)); PQclear(later)) {
        if (pending->rows && !succeeded(database, later, &pending->error)) {
            json_decref(pending->rows);
            pending->rows = NULL;
        }
    }
}

static bool finish(Database *database, PGresult *result, Error *error) {
    bool good = succeeded(database, result, error);
    PQclear(result);
    return good;
}

static bool prepare(Database *database, const char *statement, Error *error) {
    if (database->prepared == statement)
        return true;
    if (database->prepared && !database_script(database, "DEALLOCATE repeated", error))
        return false;
    bool prepared = finish(
        database, PQprepare(database->connection, "repeated", statement, 1, (Oid[]){JSON_TYPE}),
        error);
    database->prepared = prepared ? statement : NULL;
    return prepared;
}

void database_start_query(Database *database, const char *statement, json_t *input,
                          const SqlArray *arrays, size_t count, PendingQuery *pending) {
    AUTO_FREE char *text = json_to_storable_line(input);
    json_decref(input);
    const char *values[1 + MOST_SQL_ARRAYS] = {text};
    int lengths[1 + MOST_SQL_ARRAYS] = {0}, formats[1 + MOST_SQL_ARRAYS] = {AS_TEXT};
    for (size_t i = 0; i < count; i++) {
        values[1 + i] = arrays[i].bytes.bytes;
        lengths[1 + i] = (int)arrays[i].bytes.length;
        formats[1 + i] = AS_BINARY;
    }
    PGconn *connection = idle_connection(database);
    pending->rows = NULL;
    if (prepare(database, statement, &pending->error) &&
        (PQsendQueryPrepared(connection, "repeated", 1 + (int)count, values, lengths, formats,
                             AS_TEXT) ||
         succeeded(database, NULL, &pending->error)))
        database->pending = pending;
}

json_t *database_finish_query(Database *database, PendingQuery *pending, Error *error) {
    if (database->pending == pending)
        await_pending(database);
    if (!pending->rows)
        *error = pending->error;
    return pending->rows;
}

bool database_execute(Database *database, const char *statement, json_t *input, Error *error) {
    return finish(database, run(database, statement, input), error);
}

bool database_write_bytes(Database *database, const char *statement, json_t *input,
                          const Text *bytes, Error *error) {
    return finish(database, run_with(database, statement, input, bytes, BYTES_TYPE, AS_TEXT),
                  error);
}

bool database_read_bytes(Database *database, const char *statement, json_t *input, Text *bytes,
                         bool *found, Error *error) {
    PGresult *result = run_with(database, statement, input, NULL, 0, AS_BINARY);
    *found = PQntuples(result) > 0;
    if (*found)
        text_append(bytes, PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0));
    return finish(database, result, error);
}

static void take_fields(const PGresult *result, FieldsHook *take, void *context) {
    const char *fields[MOST_STREAMED_FIELDS];
    for (int i = 0; i < PQnfields(result); i++)
        fields[i] = PQgetisnull(result, 0, i) ? NULL : PQgetvalue(result, 0, i);
    take(context, fields);
}

bool database_stream(Database *database, const char *statement, json_t *input, FieldsHook *take,
                     void *context, Error *error) {
    AUTO_FREE char *text = json_to_storable_line(input);
    json_decref(input);
    bool good = (PQsendQueryParams(idle_connection(database), statement, 1, (Oid[]){JSON_TYPE},
                                   NAMES(text), NULL, NULL, AS_BINARY) &&
                 PQsetSingleRowMode(database->connection)) ||
                succeeded(database, NULL, error);
    for (PGresult *result; (result = PQgetResult(database->connection)); PQclear(result)) {
        if (PQresultStatus(result) == PGRES_SINGLE_TUPLE)
            take_fields(result, take, context);
        else
            good = good && succeeded(database, result, error);
    }
    return good;
}

static bool start_copy(Database *database, const char *statement, Error *error) {
    PGresult *result = PQexec(idle_connection(database), statement);
    ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COPY_IN && status != PGRES_COPY_OUT)
        return finish(database, result, error);
    PQclear(result);
    return true;
}

static bool end_copy(Database *database, Error *error) {
    bool good = finish(database, PQgetResult(database->connection), error);
    PQclear(PQgetResult(database->connection));
    return good;
}

bool database_copy_out(Database *database, const char *statement, CopyHook *take, void *context,
                       Error *error) {
    if (!start_copy(database, statement, error))
        return false;
    char *row;
    for (int length; (length = PQgetCopyData(database->connection, &row, 0)) >= 0;) {
        bool taken = take(context, &(Text){row, (size_t)length, 0}, error);
        PQfreemem(row);
        if (!taken)
            return false;
    }
    return end_copy(database, error);
}

bool database_copy_in(Database *database, const char *statement, CopyHook *give, void *context,
                      Error *error) {
    if (!start_copy(database, statement, error))
        return false;
    bool given = true;
    for (bool goes_on = true; goes_on;) {
        AUTO_TEXT Text part = {0};
        given = give(context, &part, error);
        goes_on = given && part.length &&
                  PQputCopyData(database->connection, part.bytes, (int)part.length) == 1;
    }
    Error ignored;
    PQputCopyEnd(database->connection, given ? NULL : "the rows could not be read");
    return end_copy(database, given ? error : &ignored) && given;
}

bool database_script(Database *database, const char *statements, Error *error) {
    return finish(database, PQexec(idle_connection(database), statements), error);
}

bool database_begin_snapshot(Database *database, Error *error) {
    return database_script(database, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", error);
}

bool database_end_transaction(Database *database, bool good, Error *error) {
    Error ignored;
    return database_script(database, good ? "COMMIT" : "ROLLBACK", good ? error : &ignored) && good;
}
