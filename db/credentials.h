// Who may use the service: tokens for HTTP, and CURVE keys for workers.
#pragma once

#include "db/database.h"

typedef enum { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE } Access;

json_t *credentials_make_token(void); // a random string, which is not stored
// ACCESS_NONE for a token that is unknown, revoked or expired.
bool credentials_check_token(Database *database, const char *token, Access *access, Error *error);
// The workers' keys that are valid now: public key in Z85 → {"name", "kind", "compile_only"}.
json_t *credentials_worker_keys(Database *database, Error *error);
// {"public_key", "secret_key"} in Z85. The first call on a database makes them.
json_t *credentials_server_key(Database *database, Error *error);

typedef struct {
    const char *name;
    const char *kind; // "read" or "write" for a token; "worker" or "pool" for a key
    bool compile_only;
    double seconds; // for which it is valid; infinity: until it is revoked
} Grant;

bool grant_is_token(const Grant *grant);
// Gives the only copy of the secret: a token as a string, or a worker's key file as an object.
// Fails with ERROR_INPUT if the name is taken by one that has not expired.
json_t *credentials_grant(Database *database, const Grant *grant, Error *error);
// Fails with ERROR_INPUT if there is none of that name.
bool credentials_revoke(Database *database, const char *name, Error *error);
// [{"name", "kind", "compile_only", "created_at", "expires_at", "expired"}], oldest first.
json_t *credentials_list(Database *database, Error *error);
