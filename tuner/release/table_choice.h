// What `export` and `release` share: from campaigns and options to a tuned table.
#pragma once

#include "tuner/client/client.h"
#include "tuner/release/table_options.h"

// Free the selection whether or not these succeed. Both say which shapes are left without rows,
// and fail if all are.

// `names` ends with NULL. `previous` may be NULL.
bool table_from_campaigns(const TableOptions *options, Client *client, const char *const *names,
                          const Selection *previous, Selection *selection, Error *error);
// Applies --max-error and --alias.
bool table_from_release(const TableOptions *options, Client *client, const char *name,
                        Selection *selection, Error *error);
