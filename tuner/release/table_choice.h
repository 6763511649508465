// What `export` and `release` share: from campaigns and options to a tuned table.
#pragma once

#include "tuner/client/stored.h"

// clang-format off
#define TABLE_OPTIONS                                                                              \
    {"--max-error", "E", "take only the winners under this budget; may be repeated", .repeats = true}, \
    {"--max-configs", "K", .help = "at most K configurations a device; measures what it must"},    \
    {"--traffic", "FILE", .help = "for --max-configs: how often each shape is called"},            \
    {"--no-measure", .help = "for --max-configs: choose by what is known"},                        \
    {"--alias", "NAME=DEVICE", "let another name find a device's rows; may be repeated",           \
     .repeats = true},                                                                             \
    {"--allow-replayed", .help = "take replayed or imported rows, and mark them"},                 \
    TIMEOUT_OPTIONS,                                                                               \
    CLIENT_OPTIONS
// clang-format on

// Free the selection whether or not these succeed. Both say which shapes are left without rows,
// and fail if all are.

// `names` ends with NULL. `previous` may be NULL.
bool table_from_campaigns(const Arguments *arguments, Client *client, const char *const *names,
                          const Selection *previous, Selection *selection, Error *error);
// Applies --max-error and --alias.
bool table_from_release(const Arguments *arguments, Client *client, const char *name,
                        Selection *selection, Error *error);
