// How a campaign's package is stored. A recording's text is in the table `recordings`, and the rest
// is JSON in the campaign's row.
#pragma once

#include "core/package/package.h"
#include "db/database.h"

json_t *packages_column(const Package *package);        // for the campaign's row
const char *packages_recording(const Package *package); // for `recordings`; "" if it has none
// Makes the column's JSON whole again, as package_to_json gives it.
bool packages_complete(Database *database, int64_t campaign, json_t *column, Error *error);
