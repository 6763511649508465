// Finding PostgreSQL's server programs, which distributions keep out of PATH.
#pragma once

#include "core/base/error.h"

// The folder that holds `postgres` and `initdb` of this major version, or of the newest if that is
// 0. Looks in $TILETUNE_POSTGRES alone if it is set. The caller frees it.
char *postgres_find(int major, Error *error);
char *postgres_find_anywhere(int major, Error *error); // whatever that variable says
// The major version of the programs in the folder, or 0 if there are none.
int postgres_major_version(const char *folder);
