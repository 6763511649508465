// The C that works out a line's launches for any shape that its rule allows.
#pragma once

#include "core/plan/recipe.h"
#include "export/c/listing.h"

// What the planners so far refer to. Each array is of distinct items, and its owner releases it.
typedef struct {
    json_t *functions; // {"binary", "launch", "name"}; the first two are positions
    json_t *needs;     // for each function, {"shared", "large_clusters"}; `shared` may be -1
    json_t *constants; // {"binary", "name"}
    json_t *tables;    // initialisers for tiletune_tables
} Linkage;

// Appends the statements of the planner. Fails, naming it, on a formula that C cannot express.
bool planner_write(Listing *listing, const Line *line, const Plan *plan, size_t binary,
                   Linkage *linkage, Text *text, Error *error);
