// Who may use the service: tokens for HTTP, and CURVE keys for workers.
#pragma once

#include "db/database.h"

typedef enum { ACCESS_NONE, ACCESS_READ, ACCESS_WRITE } Access;

// ACCESS_NONE for a token that is unknown, revoked or expired.
bool credentials_check_token(Database *database, const char *token, Access *access, Error *error);
// The workers' keys that are valid now: public key in Z85 → {"name", "kind", "compile_only"}.
json_t *credentials_worker_keys(Database *database, Error *error);
// {"public_key", "secret_key"} in Z85. The first call on a database makes them.
json_t *credentials_server_key(Database *database, Error *error);
