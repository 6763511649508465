#include "db/credentials.h"

#include <sodium.h>
#include <string.h>
#include <zmq.h>

#include "core/base/hash.h"

#define UNEXPIRED "(expires_at IS NULL OR expires_at > now())"

// A token is too random to guess, so a quick hash without salt hides it well enough.
static json_t *token_fingerprint(const char *token) {
    Digest digest = hash_bytes(token, strlen(token));
    return json_string(digest.hex);
}

// The prefix lets people and scanners tell what they have found.
json_t *credentials_make_token(void) {
    unsigned char bytes[32];
    char hex[2 * sizeof bytes + 1];
    randombytes_buf(bytes, sizeof bytes);
    return json_sprintf("tiletune_%s", sodium_bin2hex(hex, sizeof hex, bytes, sizeof bytes));
}

static json_t *make_key_pair(Error *error) {
    char public_key[41], secret_key[41];
    if (zmq_curve_keypair(public_key, secret_key) == 0)
        return json_pack("{ss ss}", "public_key", public_key, "secret_key", secret_key);
    error_from_errno(error, ERROR_ENVIRONMENT, "this ZeroMQ could not make a CURVE key");
    return NULL;
}

bool credentials_check_token(Database *database, const char *token, Access *access, Error *error) {
    json_auto_t *rows = database_query(database,
                                       "SELECT to_json(kind = 'write') FROM credentials"
                                       " WHERE fingerprint = $1 #>> '{}'"
                                       "     AND kind IN ('read', 'write') AND " UNEXPIRED,
                                       token_fingerprint(token), error);
    const json_t *writes = json_array_get(rows, 0);
    *access = !writes ? ACCESS_NONE : json_is_true(writes) ? ACCESS_WRITE : ACCESS_READ;
    return rows;
}

json_t *credentials_worker_keys(Database *database, Error *error) {
    json_auto_t *rows =
        database_query(database,
                       "SELECT coalesce(json_object_agg(fingerprint, json_build_object("
                       "    'name', name, 'kind', kind, 'compile_only', compile_only)), '{}')"
                       " FROM credentials WHERE kind IN ('worker', 'pool') AND " UNEXPIRED,
                       NULL, error);
    return json_incref(json_array_get(rows, 0));
}

json_t *credentials_server_key(Database *database, Error *error) {
    json_t *pair = make_key_pair(error);
    if (!pair || !database_execute(database,
                                   "INSERT INTO server_key (public_key, secret_key)"
                                   " VALUES ($1 ->> 'public_key', $1 ->> 'secret_key')"
                                   " ON CONFLICT DO NOTHING",
                                   pair, error))
        return NULL;
    json_auto_t *rows = database_query(
        database,
        "SELECT json_build_object('public_key', public_key, 'secret_key', secret_key)"
        " FROM server_key",
        NULL, error);
    return json_incref(json_array_get(rows, 0));
}

bool grant_is_token(const Grant *grant) {
    return names_find(NAMES("read", "write"), grant->kind) >= 0;
}

static json_t *make_key_file(Database *database, const char *name, Error *error) {
    json_auto_t *server = credentials_server_key(database, error);
    json_auto_t *pair = server ? make_key_pair(error) : NULL;
    if (!pair)
        return NULL;
    json_t *file =
        json_pack("{ss ss}", "name", name, "server_key", json_text_at(server, "public_key"));
    json_object_update(file, pair);
    return file;
}

json_t *credentials_grant(Database *database, const Grant *grant, Error *error) {
    json_auto_t *secret = grant_is_token(grant) ? credentials_make_token()
                                                : make_key_file(database, grant->name, error);
    if (!secret)
        return NULL;
    json_t *fingerprint = grant_is_token(grant)
                              ? token_fingerprint(json_string_value(secret))
                              : json_incref(json_object_get(secret, "public_key"));
    json_auto_t *added = database_query(
        database,
        "INSERT INTO credentials (name, kind, fingerprint, compile_only, expires_at)"
        " VALUES ($1 ->> 'name', $1 ->> 'kind', $1 ->> 'fingerprint',"
        "     ($1 ->> 'compile_only')::boolean,"
        "     now() + ($1 ->> 'seconds')::float8 * interval '1 second')"
        " ON CONFLICT (name) DO UPDATE SET kind = excluded.kind,"
        "     fingerprint = excluded.fingerprint, compile_only = excluded.compile_only,"
        "     created_at = now(), expires_at = excluded.expires_at"
        "     WHERE credentials.expires_at <= now()"
        " RETURNING to_json(name)",
        json_pack("{ss ss so sb so}", "name", grant->name, "kind", grant->kind, "fingerprint",
                  fingerprint, "compile_only", grant->compile_only, "seconds",
                  json_number_or_null(grant->seconds)),
        error);
    if (json_array_size(added))
        return json_incref(secret);
    if (added)
        error_set(error, ERROR_INPUT, "credential \"%s\" exists; revoke it, or choose another name",
                  grant->name);
    return NULL;
}

bool credentials_revoke(Database *database, const char *name, Error *error) {
    json_auto_t *removed = database_query(
        database, "DELETE FROM credentials WHERE name = $1 #>> '{}' RETURNING to_json(name)",
        json_printable(name), error);
    if (!removed || json_array_size(removed))
        return removed;
    json_auto_t *stored = database_query(
        database, "SELECT to_json(name) FROM credentials ORDER BY name", NULL, error);
    AUTO_FREE const char **names = json_names(stored);
    return stored && fail_unknown(error, "credential", name, names);
}

json_t *credentials_list(Database *database, Error *error) {
    return database_query(database,
                          "SELECT json_build_object('name', name, 'kind', kind,"
                          "    'compile_only', compile_only, 'created_at', created_at,"
                          "    'expires_at', expires_at, 'expired', NOT " UNEXPIRED ")"
                          " FROM credentials ORDER BY created_at, name",
                          NULL, error);
}
