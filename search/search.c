#include "search/search.h"

#include <stdlib.h>

#include "search/remaining_gain.h"
#include "search/strategy.h"

// After this many failures and no success, proposals are spread over the space until one works. The
// strategy may just be stuck in a bad region, which is no reason to end the campaign.
enum { FAILURES_BEFORE_SPREADING = 8 };
// With more trials, the surrogate would learn from only a small sample of them.
enum { MOST_BAYESIAN_TRIALS = 5000 };

struct Search {
    Evidence evidence;
    const Strategy *strategy;
    void *state;
    Cursor random_cursor, exhaustive_cursor; // for when the strategy is not asked, or has no answer
    Point *queue;                            // proposed before the strategy is asked
    size_t queue_length, queue_taken;
    PointSet spread;
    size_t spread_failures;
};

static const Strategy *choose_strategy(SearchSettings settings) {
    const Strategy *named = strategy_find(settings.strategy);
    if (named)
        return named;
    bool affordable = settings.size && (!settings.trials || settings.trials >= settings.size);
    if (affordable && !settings.may_stop)
        return &exhaustive_strategy;
    return settings.trials > MOST_BAYESIAN_TRIALS ? &genetic_strategy : &bayesian_strategy;
}

Search *search_new(const Space *space, SearchSettings settings) {
    Search *search = allocate(1, sizeof *search);
    search->evidence = evidence_make(space, settings);
    search->strategy = choose_strategy(settings);
    search->state = allocate(1, search->strategy->state_size);
    search_suggest(search, settings.first);
    return search;
}

void search_free(Search *search) {
    if (!search)
        return;
    if (search->strategy->release)
        search->strategy->release(search->state);
    free(search->state);
    free(search->queue);
    random_strategy.release(&search->random_cursor);
    evidence_free(&search->evidence);
    point_set_free(&search->spread);
    free(search);
}

static bool any_sound(const Search *search) {
    return search->evidence.front_count;
}

static bool is_spreading(const Search *search) {
    return !any_sound(search) && (search->strategy == &random_strategy ||
                                  search->evidence.own.count >= FAILURES_BEFORE_SPREADING);
}

// Does nothing if there is a point already.
static bool ask(const Strategy *strategy, void *state, const Evidence *evidence, Point *point,
                Error *error) {
    if (*point != NO_POINT)
        return true;
    do {
        if (!strategy->next(state, evidence, point, error))
            return false;
    } while (*point != NO_POINT && point_set_has(&evidence->seen, *point));
    return true;
}

bool search_prepare(Search *search, bool *is_ready, Error *error) {
    *is_ready = true;
    return !search->strategy->prepare || search->queue_taken < search->queue_length ||
           is_spreading(search) ||
           search->strategy->prepare(search->state, &search->evidence, is_ready, error);
}

bool search_propose(Search *search, Point *point, Error *error) {
    Evidence *evidence = &search->evidence;
    *point = NO_POINT;
    while (*point == NO_POINT && search->queue_taken < search->queue_length) {
        Point next = search->queue[search->queue_taken++];
        bool is_open;
        if (!evidence_is_open(evidence, next, &is_open, error))
            return false;
        *point = is_open ? next : NO_POINT;
    }
    if (evidence->settings.size && evidence->seen.count >= evidence->settings.size)
        return true;
    if ((!is_spreading(search) && !ask(search->strategy, search->state, evidence, point, error)) ||
        !ask(&random_strategy, &search->random_cursor, evidence, point, error) ||
        ((evidence->settings.size || !evidence->seen.count) &&
         !ask(&exhaustive_strategy, &search->exhaustive_cursor, evidence, point, error)))
        return false;
    if (*point == NO_POINT)
        return true;
    point_set_add(&evidence->seen, *point);
    search_note_compiled(search, *point);
    *APPEND(evidence->pending, evidence->pending_count) = *point;
    if (is_spreading(search))
        point_set_add(&search->spread, *point);
    return true;
}

void search_observe(Search *search, Point point, Outcome outcome) {
    if (point == NO_POINT)
        return;
    evidence_add_result(&search->evidence, point, outcome);
    search_note_compiled(search, point);
    search->spread_failures += !outcome_is_sound(outcome) && point_set_has(&search->spread, point);
}

void search_hint(Search *search, uint64_t source, Point point, Outcome outcome) {
    if (search->strategy->learns && point != NO_POINT)
        evidence_add_hint(&search->evidence, source, point, outcome);
}

bool search_suggest(Search *search, Point point) {
    if (point == NO_POINT || point_set_has(&search->evidence.seen, point))
        return false;
    for (size_t i = 0; i < search->queue_length; i++)
        if (search->queue[i] == point)
            return false;
    *APPEND(search->queue, search->queue_length) = point;
    return true;
}

void search_note_compiled(Search *search, Point point) {
    if (search->strategy->learns && point != NO_POINT)
        point_set_add(&search->evidence.binaries, evidence_binary_of(&search->evidence, point));
}

bool search_learns(const Search *search) {
    return search->strategy->learns;
}

size_t search_hopeless_count(const Search *search) {
    return any_sound(search) ? 0 : search->spread_failures;
}

size_t search_trials_without_gain(const Search *search) {
    return search->evidence.trials_without_gain;
}

bool search_estimates_gain(const Search *search) {
    return search->strategy->promise && !search->evidence.settings.frontier;
}

double search_remaining_gain(const Search *search) {
    const Evidence *evidence = &search->evidence;
    if (!search_estimates_gain(search) || evidence->leader_count < LEADERS)
        return NAN;
    if (evidence->settings.size && evidence->own.count >= evidence->settings.size)
        return 0;
    double promise = search->strategy->promise(search->state);
    return isnan(promise) ? NAN : remaining_gain(evidence, promise);
}
