// Moves the private cluster to a newer major version of PostgreSQL, by a backup and a restore. The
// old cluster stays in place until the new one is whole, and is then kept beside it.
#pragma once

#include "core/base/error.h"

typedef struct {
    int from, to;
    char *kept; // the old cluster's folder, for the caller to free; NULL if nothing was to be done
} Upgrade;

// `old_programs` may be NULL, and they are then looked for.
bool cluster_upgrade(const char *old_programs, Upgrade *upgrade, Error *error);
