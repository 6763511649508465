// Campaigns and releases, from a server or straight from the database.
#pragma once

#include "export/table/selection.h"
#include "tuner/client/client.h"

// Free what these fill in whether or not they succeed.
bool load_results(Client *client, const char *name, Results *results, Error *error);
// `kernel` is as for releases_load.
bool load_release(Client *client, const char *name, const char *kernel, Selection *selection,
                  Error *error);

bool store_release(Client *client, json_t *manifest, Error *error);
