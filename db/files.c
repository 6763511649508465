#include "db/files.h"

#include <stdlib.h>

static json_t *piece_key(const char *digest, int64_t piece) {
    return json_pack("{so sI}", "digest", json_printable(digest), "piece", (json_int_t)piece);
}

static bool read_piece(Database *database, const char *digest, int64_t piece, bool unverified,
                       Text *content, Error *error) {
    json_t *key = piece_key(digest, piece);
    json_object_set_new(key, "unverified", json_boolean(unverified));
    bool found;
    return database_read_bytes(
               database,
               "SELECT content FROM files JOIN file_pieces USING (digest)"
               " WHERE digest = $1 ->> 'digest' AND piece = ($1 ->> 'piece')::bigint"
               "     AND (complete OR ($1 ->> 'unverified')::boolean)",
               key, content, &found, error) &&
           (found || fail(error, ERROR_INPUT, "the server has no piece %lld of file %s",
                          (long long)piece, digest));
}

bool files_read_piece(Database *database, const char *digest, int64_t piece, Text *content,
                      Error *error) {
    return read_piece(database, digest, piece, false, content, error);
}

bool files_read(Database *database, const char *digest, Text *content, Error *error) {
    json_auto_t *rows =
        database_query(database, "SELECT to_json(bytes) FROM files WHERE digest = $1 #>> '{}'",
                       json_printable(digest), error);
    size_t count = file_piece_count(json_integer_value(json_array_get(rows, 0)));
    for (size_t i = 0; rows && i < count; i++)
        if (!files_read_piece(database, digest, (int64_t)i, content, error))
            return false;
    return rows;
}

json_t *files_missing(Database *database, json_t *files, Error *error) {
    // Everyone locks files in the order of their digests, so that none wait for each other.
    return database_query(
        database,
        "WITH asked AS (SELECT key AS digest, value::bigint AS bytes FROM json_each_text($1)),"
        " held AS (SELECT digest FROM files JOIN asked USING (digest, bytes) WHERE complete"
        "          ORDER BY digest FOR NO KEY UPDATE OF files),"
        " touched AS (UPDATE files SET touched_at = now() WHERE digest IN (TABLE held))"
        " SELECT to_json(digest) FROM asked WHERE digest NOT IN (TABLE held)",
        json_incref(files), error);
}

bool files_require(Database *database, json_t *files, Error *error) {
    json_auto_t *missing = files_missing(database, files, error);
    const char *digest = json_string_value(json_array_get(missing, 0));
    return missing &&
           (!digest || fail(error, ERROR_INPUT, "file %s of %lld bytes has not been uploaded",
                            digest, json_integer_at(files, digest)));
}

static bool check_piece(int64_t bytes, int64_t piece, size_t length, Error *error) {
    int64_t count = (int64_t)file_piece_count(bytes);
    if (piece >= count)
        return fail(error, ERROR_INPUT, "a file of %lld bytes has pieces 0 to %lld",
                    (long long)bytes, (long long)count - 1);
    int64_t expected = piece < count - 1 ? PIECE_BYTES : bytes - piece * PIECE_BYTES;
    return (int64_t)length == expected ||
           fail(error, ERROR_INPUT, "piece %lld must have %lld bytes, not %zu", (long long)piece,
                (long long)expected, length);
}

// Locks the file. An unfinished upload that claimed another size starts again.
static bool open_upload(Database *database, const char *digest, int64_t bytes, bool *complete,
                        Error *error) {
    json_auto_t *file = json_pack("{ss sI}", "digest", digest, "bytes", (json_int_t)bytes);
    json_auto_t *rows =
        database_execute(database,
                         "DELETE FROM files WHERE digest = $1 ->> 'digest' AND NOT complete"
                         "    AND bytes <> ($1 ->> 'bytes')::bigint",
                         json_incref(file), error)
            ? database_query(database,
                             "INSERT INTO files (digest, bytes)"
                             " VALUES ($1 ->> 'digest', ($1 ->> 'bytes')::bigint)"
                             " ON CONFLICT (digest) DO UPDATE SET touched_at = now()"
                             " RETURNING to_json(files)",
                             json_incref(file), error)
            : NULL;
    const json_t *stored = json_array_get(rows, 0);
    *complete = json_is_true(json_object_get(stored, "complete"));
    return rows && (json_integer_at(stored, "bytes") == bytes ||
                    fail(error, ERROR_INPUT, "file %s has %lld bytes, not %lld", digest,
                         json_integer_at(stored, "bytes"), (long long)bytes));
}

static bool store_piece(Database *database, const char *digest, int64_t piece, const Text *content,
                        size_t *stored_count, Error *error) {
    json_auto_t *rows =
        database_write_bytes(
            database,
            "INSERT INTO file_pieces VALUES ($1 ->> 'digest', ($1 ->> 'piece')::integer, $2)"
            " ON CONFLICT (digest, piece) DO UPDATE SET content = excluded.content",
            piece_key(digest, piece), content, error)
            ? database_query(database,
                             "SELECT to_json(count(*)) FROM file_pieces WHERE digest = $1 #>> '{}'",
                             json_string(digest), error)
            : NULL;
    *stored_count = (size_t)json_integer_value(json_array_get(rows, 0));
    return rows;
}

static bool complete_or_drop(Database *database, const char *digest, size_t count, bool *complete,
                             Error *error) {
    AUTO_FREE Hasher *hasher = hasher_new();
    for (size_t i = 0; i < count; i++) {
        AUTO_TEXT Text content = {0};
        if (!read_piece(database, digest, (int64_t)i, true, &content, error))
            return false;
        hasher_add(hasher, text_string(&content), content.length);
    }
    Digest found = hasher_digest(hasher);
    *complete = string_equal(found.hex, digest);
    return database_execute(database,
                            *complete
                                ? "UPDATE files SET complete = true WHERE digest = $1 #>> '{}'"
                                : "DELETE FROM files WHERE digest = $1 #>> '{}'",
                            json_string(digest), error);
}

bool files_write_piece(Database *database, const char *digest, int64_t bytes, int64_t piece,
                       const Text *content, bool *complete, Error *error) {
    size_t count = file_piece_count(bytes), stored = 0;
    if (!check_piece(bytes, piece, content->length, error))
        return false;
    bool good = database_script(database, "BEGIN", error) &&
                open_upload(database, digest, bytes, complete, error) &&
                (*complete || store_piece(database, digest, piece, content, &stored, error)) &&
                (stored < count || complete_or_drop(database, digest, count, complete, error));
    return database_end_transaction(database, good, error) &&
           (*complete || stored < count ||
            fail(error, ERROR_INPUT, "the pieces of file %s do not hash to it; send them all again",
                 digest));
}

bool files_drop_unused(Database *database, json_t *digests, Error *error) {
    // The second statement sees the submissions that the first has waited for.
    return database_execute(
               database,
               "SELECT FROM files WHERE digest IN (SELECT json_array_elements_text($1))"
               " ORDER BY digest FOR UPDATE",
               json_incref(digests), error) &&
           database_execute(
               database,
               "DELETE FROM files WHERE digest IN (SELECT json_array_elements_text($1))"
               "    AND digest NOT IN (SELECT digest FROM submission_files)",
               json_incref(digests), error);
}

bool files_drop_abandoned(Database *database, Error *error) {
    return database_execute(
        database,
        "DELETE FROM files WHERE digest IN ("
        "    SELECT digest FROM files WHERE touched_at < now() - interval '1 day'"
        "        AND NOT EXISTS (SELECT FROM submission_files WHERE digest = files.digest)"
        "    FOR UPDATE SKIP LOCKED)",
        NULL, error);
}
