// What a strategy provides. It may offer a point that was seen before; the search skips those.
#pragma once

#include "search/evidence.h"
#include "search/strategies.h"

enum { MOST_LISTED = 32768 }; // a counted space of up to this many points may be listed whole

// The state of exhaustive_strategy and random_strategy. A zeroed one is at the start. The random
// strategy's must be given to its `release`.
typedef struct {
    uint64_t position;
    uint64_t draws;       // made once the space proved too sparse to sample by position
    uint64_t local_walks; // made once it proved too sparse for those too
    Point *rest;          // the points yet to offer, listed once draws only repeat themselves
    size_t rest_count;
} Cursor;

struct Strategy {
    bool learns;       // from results and hints
    size_t state_size; // the state starts zeroed
    // A valid point, or NO_POINT if it has none to offer; the search then finds one if any is left.
    bool (*next)(void *state, const Evidence *evidence, Point *point, Error *error);
    void (*release)(void *state); // what the state points to; may be NULL
    // As search_prepare; NULL if `next` is always quick.
    bool (*prepare)(void *state, const Evidence *evidence, bool *is_ready, Error *error);
    // The expected improvement of its latest proposal, or NaN before the first. May be NULL.
    double (*promise)(const void *state);
};
