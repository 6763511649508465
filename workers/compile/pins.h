// What a pool's builds have read outside the package. All builds of a campaign must agree on it, or
// results of different code would be ranked together.
#pragma once

#include "core/plan/recipe.h"

typedef struct {
    json_t *pinned; // the campaign's record when the pool opened
    json_t *seen;   // by this pool
    json_t *news;   // the part of that which has not been taken
    char *change;   // the first disagreement, or NULL
} Pins;

Pins pins_open(const Project *project);
void pins_close(Pins *pins);
void pins_add(Pins *pins, const json_t *record); // accepts NULL
// Adds what the pool's runner has reported loading, once `complete` has added to that record.
void pins_add_runners(Pins *pins, const char *pool_folder, void (*complete)(json_t *record));
bool pins_hold(const Pins *pins, Error *error);
json_t *pins_take_news(Pins *pins); // NULL for none
