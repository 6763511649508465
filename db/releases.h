// Storing and finding releases. A stored one never changes.
#pragma once

#include "db/database.h"

// [{"name", "kernel", "rows", "created_at"}], oldest first.
json_t *releases_list(Database *database, Error *error);
// The same of one, which must be stored.
json_t *releases_describe(Database *database, const char *name, Error *error);
// Its manifest. Fails with ERROR_INPUT if there is none of that name.
json_t *releases_load(Database *database, const char *name, Error *error);
// Under the manifest's "release". Fails with ERROR_INPUT if the name is taken.
bool releases_add(Database *database, json_t *manifest, Error *error);
// Sets the error for a name that is taken, and returns false.
bool releases_refuse_name(const char *name, Error *error);
