// How many configurations a space has, without listing them.
#pragma once

#include "core/space/space.h"

typedef struct {
    uint64_t count;
    bool exact; // if not, it is a random estimate, and an estimate of 0 may be far off
} SpaceSize;

// Counts the points that are valid in at least one of the spaces, which differ only in their
// shapes. A step tries one value of one parameter. If the steps run out, it estimates the count,
// with 5% more steps. Fails if a constraint cannot be evaluated.
bool space_count(const Space *spaces, size_t shape_count, uint64_t most_steps, SpaceSize *size,
                 Error *error);
