#include "web/analysis/row_filter.h"

#include <stdlib.h>

Filter filter_of(unsigned statuses) {
    return (Filter){statuses, {NAN, NAN}, {NAN, NAN}, .cause = NO_CAUSE};
}

void filter_free(Filter *filter) {
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        free(filter->allowed[i]);
}

static bool is_within(Bounds bounds, double value) {
    return (isnan(bounds.low) || value >= bounds.low) &&
           (isnan(bounds.high) || value <= bounds.high);
}

static bool matches(const TargetCache *target_cache, size_t row, const Filter *filter) {
    const Trial *trial = &target_cache->target.rows[row].trial;
    for (size_t i = 0; i < target_cache->parameter_count; i++)
        if (filter->allowed[i] && !filter->allowed[i][target_cache_positions(target_cache, row)[i]])
            return false;
    return filter->statuses >> trial->status & 1 &&
           is_within(filter->ms, target_cache_ms(target_cache, row)) &&
           is_within(filter->error, trial->error) &&
           (filter->cause == NO_CAUSE || filter->cause == target_cache->notes[row].cause);
}

RowMatches row_matches_find(const TargetCache *target_cache, const Filter *filter) {
    RowMatches row_matches = {allocate(target_cache->target.row_count, sizeof(RowMatch)), 0};
    for (size_t i = 0; i < target_cache->target.row_count; i++)
        if (matches(target_cache, i, filter))
            row_matches.items[row_matches.count++].row = i;
    return row_matches;
}

static int by_keys(const void *first, const void *second) {
    const RowMatch *a = first, *b = second;
    int order = a->group != b->group ? a->group - b->group : real_compare(a->key, b->key);
    order = order ? order : real_compare(a->second_key, b->second_key);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

void row_matches_sort(RowMatches row_matches) {
    qsort(row_matches.items, row_matches.count, sizeof(RowMatch), by_keys);
}

// Marks those with the least keys. Sorting only the ones below a guess from a sample of them saves
// most of the work.
static void mark_least(RowMatches row_matches, size_t count, bool *marks) {
    enum { STRIDE = 16 };
    AUTO_FREE RowMatch *items = allocate(row_matches.count, sizeof *items);
    RowMatches few = {items, 0};
    for (size_t i = 0; i < row_matches.count; i += STRIDE)
        items[few.count++] = row_matches.items[i];
    row_matches_sort(few);
    double bound = count < few.count ? items[count].key : INFINITY; // so at least `count` pass
    few.count = 0;
    for (size_t i = 0; i < row_matches.count; i++)
        if (!(row_matches.items[i].key > bound))
            items[few.count++] = row_matches.items[i];
    row_matches_sort(few);
    for (size_t i = 0; i < count; i++)
        marks[items[i].row] = true;
}

void row_matches_thin(RowMatches *row_matches, const TargetCache *target_cache, size_t limit,
                      bool with_best) {
    if (row_matches->count <= limit)
        return;
    AUTO_FREE bool *is_best = allocate(target_cache->target.row_count, sizeof *is_best);
    AUTO_FREE bool *is_kept = allocate(target_cache->target.row_count, sizeof *is_kept);
    if (with_best) {
        for (RowMatch *row_match = row_matches->items;
             row_match < row_matches->items + row_matches->count; row_match++)
            row_match->key = target_cache_ms(target_cache, row_match->row);
        mark_least(*row_matches, limit / 10, is_best);
        for (size_t i = 0; i < target_cache->leader_count; i++)
            is_best[target_cache->leaders[i]] = true;
    }
    for (RowMatch *row_match = row_matches->items;
         row_match < row_matches->items + row_matches->count; row_match++)
        row_match->key = is_best[row_match->row]
                             ? -1
                             : random_unit(0, target_cache->notes[row_match->row].point);
    mark_least(*row_matches, limit, is_kept);
    size_t kept = 0;
    for (size_t i = 0; i < row_matches->count; i++)
        if (is_kept[row_matches->items[i].row])
            row_matches->items[kept++] = row_matches->items[i];
    row_matches->count = kept;
}
