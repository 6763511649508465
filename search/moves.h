// Ways to choose a configuration without a surrogate: the first few of a search, and small changes.
#pragma once

#include "search/features.h"
#include "search/strategy.h"

// A stream of random numbers. Its seed and position are all its state.
typedef struct {
    uint64_t seed, position;
} Rng;

static inline uint64_t rng_below(Rng *rng, uint64_t limit) {
    return random_bits(rng->seed, rng->position++) % limit;
}

enum { HINTS_TAKEN = 4 };

// A zeroed one is at the start.
typedef struct {
    Cursor cursor;
    size_t hints_taken;
} Opening;

// An untried point to begin a search with, or NO_POINT. First come the best points of the hints,
// kept apart from one another. Then come random ones, each the best of several by its drawbacks
// and by how much it differs from the trials before it.
bool opening_next(Opening *opening, const Evidence *evidence, const Features *features,
                  Point *point, Error *error);
void opening_close(Opening *opening);

// The point with one parameter changed, mostly to a nearby value. It may be invalid.
Point mutate(const Space *space, const Features *features, Point point, Rng *rng);
