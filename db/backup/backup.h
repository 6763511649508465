// All that a database holds, in one file that any PostgreSQL and any later tiletune can load.
// docs/maintenance.md describes the format.
#pragma once

#include "db/database.h"

// Those of every schema so far, each after the tables that it refers to. Ends with NULL.
extern const char *const backed_up_tables[];

// Both return each table's count of rows, or NULL. Open the database unmigrated.

// Reads one snapshot, so others may go on writing. `descriptor` stays open.
json_t *backup_write(Database *database, int descriptor, Error *error);
// All or nothing. Unless it `replaces`, the database must hold no campaign, release or credential.
json_t *backup_restore(Database *database, int descriptor, bool replaces, Error *error);

// Writes the file whole or not at all; a new one is only its owner's. It replaces only a backup.
json_t *backup_save(Database *database, const char *path, Error *error);
