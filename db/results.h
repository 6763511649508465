// Loading a campaign with its targets and their rows, for the commands and the API alike. These
// fail with ERROR_INPUT if no campaign has the name. Free the results either way.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

bool results_load(Database *database, const char *name, Results *results, Error *error);
// May leave out rows that make no difference to a tuned table that follows no earlier release.
bool results_load_for_table(Database *database, const char *name, Results *results, Error *error);
