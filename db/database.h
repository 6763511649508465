// A connection to the database, with its schema up to date.
#pragma once

#include "core/base/json.h"
#include "db/array.h"

typedef struct Database Database;

// The outside database that `option` (from --db) or $TILETUNE_DB names, or NULL for the private
// one.
const char *database_address(const char *option);
Database *database_open(const char *address, Error *error);
// Leaves the schema as it is, even if there is none.
Database *database_open_unmigrated(const char *address, Error *error);
void database_close(Database *database); // accepts NULL
// Gives up the connection with its locks, and makes a new one. A private cluster that died is
// started again. After a failure the database can still be used, and every use fails.
bool database_reconnect(Database *database, Error *error);
// For opening more connections to the same database from other threads of this process.
const char *database_connection_string(const Database *database);
bool database_is_connected(const Database *database); // as of its last use
int database_major_version(const Database *database);
// From now on the connection only reads, and sees nothing that others write.
bool database_begin_snapshot(Database *database, Error *error);

// The rest is for this folder.

// Runs one statement. Its only parameter, if `input` is not NULL, is that JSON as $1; the reference
// is taken. Each row must be one column of JSON, and the rows are returned as an array.
json_t *database_query(Database *database, const char *statement, json_t *input, Error *error);
// The same, with `bulk`, which is borrowed, as $2: each look into $1 would read all of it again.
json_t *database_query_in_bulk(Database *database, const char *statement, json_t *input,
                               const json_t *bulk, Error *error);
// The same with a text as $2, which is neither escaped nor parsed.
json_t *database_query_with_text(Database *database, const char *statement, json_t *input,
                                 const char *text, Error *error);
// A statement that runs while its caller goes on. Any other use of the database first waits for it.
typedef struct {
    json_t *rows; // once it has ended; NULL if it failed
    Error error;
} PendingQuery;
enum { MOST_SQL_ARRAYS = 24 };
// Starts a statement like database_query's, with the arrays as $2 onwards. It is planned only once,
// so `statement` must be a constant. `pending` must stay in place until database_finish_query.
void database_start_query(Database *database, const char *statement, json_t *input,
                          const SqlArray *arrays, size_t count, PendingQuery *pending);
json_t *database_finish_query(Database *database, PendingQuery *pending, Error *error);
// Like database_query, for a statement whose rows do not matter.
bool database_execute(Database *database, const char *statement, json_t *input, Error *error);
// The same, with `bytes` as $2.
bool database_write_bytes(Database *database, const char *statement, json_t *input,
                          const Text *bytes, Error *error);
// For a statement that gives a column of bytes: appends its first row, and says if there is one.
bool database_read_bytes(Database *database, const char *statement, json_t *input, Text *bytes,
                         bool *found, Error *error);
// For very many rows: `take` sees each one's fields in binary form, with NULL for a null.
enum { MOST_STREAMED_FIELDS = 16 };
typedef void FieldsHook(void *context, const char *const *fields);
bool database_stream(Database *database, const char *statement, json_t *input, FieldsHook *take,
                     void *context, Error *error);
// For COPY. Outwards, the hook sees each row, and after it fails the database can only be closed.
// Inwards, it appends any part of the rows, and nothing at their end.
typedef bool CopyHook(void *context, Text *part, Error *error);
bool database_copy_out(Database *database, const char *statement, CopyHook *take, void *context,
                       Error *error);
bool database_copy_in(Database *database, const char *statement, CopyHook *give, void *context,
                      Error *error);
// Runs several statements, which take no parameters.
bool database_script(Database *database, const char *statements, Error *error);
// Commits if `good`, and otherwise rolls back. Returns whether it committed.
bool database_end_transaction(Database *database, bool good, Error *error);

extern const size_t newest_schema;
// 0 for an empty database. Fails if it is newer than this program.
bool database_read_schema(Database *database, size_t *version, Error *error);
bool database_migrate(Database *database, Error *error);
// Only as far as that version, and within the caller's transaction.
bool database_migrate_to(Database *database, size_t wanted, Error *error);
