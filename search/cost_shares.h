// Divides search time in proportion to what shapes cost a program. `costs` has a list for each
// campaign, with a number for each of its shapes, or null if the shape has no winner.
#pragma once

#include <jansson.h>

// The share of each shape of one campaign. Those of all campaigns add up to 1. The caller frees
// them.
double *shape_shares(const json_t *costs, size_t campaign);
double *campaign_shares(const json_t *costs); // their sums
