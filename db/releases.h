// Storing and finding releases. A stored one never changes.
#pragma once

#include "db/database.h"

// [{"name", "kernel", "rows", "created_at"}], oldest first.
json_t *releases_list(Database *database, Error *error);
// The same of one, which must be stored.
json_t *releases_describe(Database *database, const char *name, Error *error);
// Its manifest. The name may be a form of LATEST_RELEASE; plain, that takes the newest of `kernel`,
// or of all if that is NULL. Fails with ERROR_INPUT if there is none.
json_t *releases_load(Database *database, const char *name, const char *kernel, Error *error);
// Under the manifest's "release". Fails with ERROR_INPUT if the name is taken.
bool releases_add(Database *database, json_t *manifest, Error *error);
// Sets the error for a name that is taken, and returns false.
bool releases_refuse_name(const char *name, Error *error);
