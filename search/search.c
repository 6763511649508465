#include "search/search.h"

#include <stdlib.h>

#include "search/point_set.h"
#include "search/strategy.h"

// After this many failures and no success, proposals are spread over the space until one works: a
// strategy may only be stuck in a bad corner, and a campaign should not give up on that evidence.
enum { FAILURES_BEFORE_SPREADING = 8 };

static const Strategy *const strategies[] = {&exhaustive_strategy, &random_strategy};

struct Search {
    const Strategy *strategy;
    Cursor cursor, spreading_cursor;
    Point first;
    PointSet seen, spread;
    size_t failures, spread_failures;
    bool any_sound;
};

bool search_check_strategy(const char *strategy, Error *error) {
    const char *names[COUNT_OF(strategies) + 2] = {"auto"};
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        names[i + 1] = strategies[i]->name;
    return names_find(names, strategy) >= 0 || fail_unknown(error, "strategy", strategy, names);
}

Search *search_new(const char *strategy, const Space *space, uint64_t seed, Point first,
                   bool limited) {
    Search *search = allocate(1, sizeof *search);
    search->strategy = limited ? &random_strategy : &exhaustive_strategy;
    for (size_t i = 0; i < COUNT_OF(strategies); i++)
        if (string_equal(strategies[i]->name, strategy))
            search->strategy = strategies[i];
    search->cursor = search->spreading_cursor = (Cursor){.space = space, .seed = seed};
    search->first = first;
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    point_set_free(&search->seen);
    point_set_free(&search->spread);
    free(search);
}

static bool is_spreading(const Search *search) {
    return !search->any_sound &&
           (search->strategy == &random_strategy || search->failures >= FAILURES_BEFORE_SPREADING);
}

static bool offer(Search *search, Point *point, Error *error) {
    if (search->first != NO_POINT) {
        const Formula *broken;
        *point = search->first;
        search->first = NO_POINT;
        if (!space_test(search->cursor.space, *point, &broken, error))
            return false;
        if (!broken)
            return true;
    }
    if (is_spreading(search))
        return random_strategy.next(&search->spreading_cursor, point, error);
    return search->strategy->next(&search->cursor, point, error);
}

bool search_propose(Search *search, Point *point, Error *error) {
    do {
        if (!offer(search, point, error))
            return false;
    } while (*point != NO_POINT && !point_set_add(&search->seen, *point));
    if (*point != NO_POINT && is_spreading(search))
        point_set_add(&search->spread, *point);
    return true;
}

void search_observe(Search *search, Point point, bool sound) {
    point_set_add(&search->seen, point);
    search->failures += !sound;
    search->spread_failures += !sound && point_set_has(&search->spread, point);
    search->any_sound |= sound;
}

size_t search_hopeless_count(const Search *search) {
    return search->any_sound ? 0 : search->spread_failures;
}
