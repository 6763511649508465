// Measurements of other campaigns whose targets have the same keys.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

// Whether any other campaign could have such a target. It needs no targets yet.
bool reuse_is_possible(Database *database, const Campaign *campaign, bool *possible, Error *error);
// The names of the latest campaigns that have measured one of its targets.
json_t *reuse_list_sources(Database *database, const Campaign *campaign, Error *error);
// Copies from the campaigns with these ids what this one lacks and its space has, and gives how
// many configurations that was. A failure that a limit or the machine may have caused is left out.
bool reuse_copy(Database *database, const Campaign *campaign, int64_t epoch, json_t *sources,
                int64_t *copied, Error *error);
