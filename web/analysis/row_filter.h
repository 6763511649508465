// Choosing and ordering the rows of a target cache.
#pragma once

#include "web/analysis/target_cache.h"

typedef struct {
    double low, high; // NaN: no bound
} Bounds;

// Owns `allowed`.
typedef struct {
    unsigned statuses; // a bit for each
    Bounds ms, error;
    int cause;                      // NO_CAUSE: any
    bool *allowed[MOST_PARAMETERS]; // for each of a parameter's values; NULL: all
} Filter;

enum { ANY_STATUS = (1 << STATUS_COUNT) - 1, SOUND = 1 << STATUS_OK | 1 << STATUS_INACCURATE };

Filter filter_of(unsigned statuses); // and of nothing else
void filter_free(Filter *filter);

typedef struct {
    size_t row; // its place in the target cache
    int group;  // the rest is for sorting
    double key, second_key;
} RowMatch;

// The caller frees `items`.
typedef struct {
    RowMatch *items;
    size_t count;
} RowMatches;

RowMatches row_matches_find(const TargetCache *target_cache,
                            const Filter *filter); // in the order of measuring
// By group, then by each key with NaN last, then in the order of measuring.
void row_matches_sort(RowMatches row_matches);
// Keeps an even sample of at most `limit` rows, in their order. The sample changes little as the
// target grows. With `with_best`, the leaders and the fastest `limit` / 10 rows are kept first.
void row_matches_thin(RowMatches *row_matches, const TargetCache *target_cache, size_t limit,
                      bool with_best);
