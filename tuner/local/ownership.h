// Starting a campaign, or taking up a stored one again.
#pragma once

#include "core/campaign/change.h"
#include "db/database.h"

// Locks the campaign's name, choosing one if it has none, and claims it. If it is stored already,
// it may only have grown or changed its error budget, and the device types among `devices` that
// it used must be unchanged.
bool campaign_take(Database *database, Campaign *campaign, Given given, const json_t *devices,
                   int64_t *epoch, Error *error);
// Only locks the name, for as long as the connection lasts. Fails if another process has it.
bool campaign_lock_given_name(Database *database, const char *name, Error *error);
