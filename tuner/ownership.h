// Starting a campaign, or taking up a stored one again.
#pragma once

#include "core/campaign.h"
#include "db/database.h"

// Which of a campaign's settings the user gave. The rest come from the stored campaign, if any.
typedef struct {
    bool shapes, strategy, seed, timing, max_error;
} Given;

// Locks the campaign's name, choosing one if it has none, and claims it. If it is stored already,
// all but its error budget must be unchanged, and so must the models among `devices` that it used.
bool campaign_take(Database *database, Campaign *campaign, Given given, const json_t *devices,
                   int64_t *epoch, Error *error);
