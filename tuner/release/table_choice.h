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

// Adds each "NAME=DEVICE" of --alias to `aliases`. `devices` has the tuned ones' names as keys.
bool aliases_read(const json_t *texts, const json_t *devices, json_t *aliases, Error *error);
// The name of the first option about --max-configs that is set, or NULL.
const char *limit_option_given(const TableOptions *options);
