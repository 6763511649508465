#include "web/analysis/picks.h"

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

static bool matches(const Survey *survey, size_t row, const Filter *filter) {
    const Trial *trial = &survey->target.rows[row].trial;
    for (size_t i = 0; i < survey->parameter_count; i++)
        if (filter->allowed[i] && !filter->allowed[i][survey_positions(survey, row)[i]])
            return false;
    return filter->statuses >> trial->status & 1 && is_within(filter->ms, survey_ms(survey, row)) &&
           is_within(filter->error, trial->error) &&
           (filter->cause == NO_CAUSE || filter->cause == survey->notes[row].cause);
}

Picks picks_matching(const Survey *survey, const Filter *filter) {
    Picks picks = {allocate(survey->target.row_count, sizeof(Pick)), 0};
    for (size_t i = 0; i < survey->target.row_count; i++)
        if (matches(survey, i, filter))
            picks.items[picks.count++].row = i;
    return picks;
}

static int by_keys(const void *first, const void *second) {
    const Pick *a = first, *b = second;
    int order = a->group != b->group ? a->group - b->group : real_compare(a->key, b->key);
    order = order ? order : real_compare(a->second_key, b->second_key);
    return order ? order : (a->row > b->row) - (a->row < b->row);
}

void picks_sort(Picks picks) {
    qsort(picks.items, picks.count, sizeof(Pick), by_keys);
}

// Marks those with the least keys. Sorting only the ones below a guess from a sample of them saves
// most of the work.
static void mark_least(Picks picks, size_t count, bool *marks) {
    enum { STRIDE = 16 };
    AUTO_FREE Pick *items = allocate(picks.count, sizeof *items);
    Picks few = {items, 0};
    for (size_t i = 0; i < picks.count; i += STRIDE)
        items[few.count++] = picks.items[i];
    picks_sort(few);
    double bound = count < few.count ? items[count].key : INFINITY; // so at least `count` pass
    few.count = 0;
    for (size_t i = 0; i < picks.count; i++)
        if (!(picks.items[i].key > bound))
            items[few.count++] = picks.items[i];
    picks_sort(few);
    for (size_t i = 0; i < count; i++)
        marks[items[i].row] = true;
}

void picks_thin(Picks *picks, const Survey *survey, size_t limit, bool with_best) {
    if (picks->count <= limit)
        return;
    AUTO_FREE bool *is_best = allocate(survey->target.row_count, sizeof *is_best);
    AUTO_FREE bool *is_kept = allocate(survey->target.row_count, sizeof *is_kept);
    if (with_best) {
        for (Pick *pick = picks->items; pick < picks->items + picks->count; pick++)
            pick->key = survey_ms(survey, pick->row);
        mark_least(*picks, limit / 10, is_best);
        for (size_t i = 0; i < survey->leader_count; i++)
            is_best[survey->leaders[i]] = true;
    }
    for (Pick *pick = picks->items; pick < picks->items + picks->count; pick++)
        pick->key = is_best[pick->row] ? -1 : random_unit(0, survey->notes[pick->row].point);
    mark_least(*picks, limit, is_kept);
    size_t kept = 0;
    for (size_t i = 0; i < picks->count; i++)
        if (is_kept[picks->items[i].row])
            picks->items[kept++] = picks->items[i];
    picks->count = kept;
}
