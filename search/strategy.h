// What a strategy provides. It may offer a point that was seen before; the search skips those.
#pragma once

#include "core/space.h"

typedef struct {
    const Space *space;
    uint64_t seed;
    uint64_t position; // the strategy's own; starts at zero
} Cursor;

typedef struct {
    const char *name;
    // A valid point, or NO_POINT once every one has been offered.
    bool (*next)(Cursor *cursor, Point *point, Error *error);
} Strategy;

extern const Strategy exhaustive_strategy, random_strategy;
