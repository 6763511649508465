// Ways to reach a new configuration without a model: the first few of a search, and small changes.
#pragma once

#include "search/features.h"
#include "search/strategy.h"

// A stream of random numbers. Its seed and position are all its state.
typedef struct {
    uint64_t seed, position;
} Dice;

static inline uint64_t dice_roll(Dice *dice, uint64_t sides) {
    return random_bits(dice->seed, dice->position++) % sides;
}

// A zeroed one is at the start.
typedef struct {
    Cursor cursor;
    size_t hints_taken;
} Opening;

// An open point to begin a search with, or NO_POINT: the best that the hints know, kept apart from
// one another, and after those random ones, with powers of two for sizes if it can be.
bool opening_next(Opening *opening, const Evidence *evidence, const Features *features,
                  Point *point, Error *error);
void opening_close(Opening *opening);

// The point with one parameter changed, mostly to a nearby value. It may be invalid.
Point mutate(const Space *space, const Features *features, Point point, Dice *dice);
