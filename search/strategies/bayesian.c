// Bayesian optimisation. The cost of a proposal is rows * candidates, so both are limited. When the
// rows are full, the surrogate is rebuilt with more rows and fewer candidates. At the largest size
// it learns from a sample of the results.
#include <stdlib.h>

#include "search/surrogate/acquisition.h"

enum {
    FEWEST_RESULTS = 3,
    MOST_PENDING_ROWS = 128,
    MOST_RESULTS_KEPT = 256,
    MOST_CELLS = 3 << 20, // rows times candidates
    MOST_SAMPLED = 6144,
    MOST_IF_BRIEF = 1024, // candidates, listed or sampled
    CENTRES = 12,         // the best results, whose surroundings a sampled pool starts with
    NEW_NEIGHBOURS = 96,  // of each result that enters the best few
    DRAWN_PIECE = 128,    // random ones, which are slow to find under many constraints
    PIECE = 1024          // candidates that one call of prepare() lists or scores
};

// How far a new pool has been filled.
typedef struct {
    bool is_under_way;
    Point next_listed;
    size_t next_outdated, outdated; // of the candidates that were kept
    Observation centres[CENTRES];
    size_t centre_count, centres_done, fifth, drawn;
} Filling;

typedef struct {
    Features features;
    Opening opening;
    Rng rng;
    CompileCosts costs;
    double promise;
    bool has_promise;

    Rows rows;
    size_t results_taken, results_widened;
    CandidatePool pool;
    Filling filling;
    bool pool_is_whole;
    Surrogate surrogates[QUANTITIES]; // the one for errors is opened once they matter
} Bayesian;

static void add_row(Bayesian *bayesian, Observation item, bool pending) {
    Rows *rows = &bayesian->rows;
    rows->candidates[rows->count] = candidates_place(&bayesian->pool, item.point);
    rows->items[rows->count] = item;
    rows->pending[rows->count++] = pending;
}

// Leaves room for future rows, whose points may not be in the pool yet.
static size_t pool_limit(const Bayesian *bayesian) {
    return bayesian->pool.capacity - (bayesian->rows.capacity - bayesian->rows.count);
}

static bool list_a_piece(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    Filling *filling = &bayesian->filling;
    for (size_t i = 0; i < PIECE; i++) {
        Point point;
        if (!space_next(evidence->space, filling->next_listed, &point, error))
            return false;
        filling->is_under_way = point != NO_POINT && bayesian->pool.count < pool_limit(bayesian);
        if (!filling->is_under_way)
            break;
        if (!point_set_has(&bayesian->pool.point_set, point) &&
            !point_set_has(&evidence->seen, point))
            candidates_place(&bayesian->pool, point);
        filling->next_listed = point + 1;
    }
    return true;
}

// Two fifths near the best results and a fifth at random; the rest is left for later neighbours.
static bool sample_a_piece(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    CandidatePool *pool = &bayesian->pool;
    Filling *filling = &bayesian->filling;
    if (filling->centres_done < filling->centre_count)
        return candidates_add_near(pool, evidence, filling->centres[filling->centres_done++].point,
                                   pool->count + 2 * filling->fifth / filling->centre_count,
                                   &bayesian->rng, error);
    size_t before = pool->count, wanted = filling->fifth - filling->drawn;
    wanted = wanted < DRAWN_PIECE ? wanted : DRAWN_PIECE;
    if (!candidates_add_random(pool, evidence, before + wanted, &bayesian->rng, error))
        return false;
    filling->drawn += wanted;
    // Where new points are rare, more draws would cost much and add little.
    filling->is_under_way = filling->drawn < filling->fifth && 2 * (pool->count - before) >= wanted;
    return true;
}

static bool fill_a_piece(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    Filling *filling = &bayesian->filling;
    if (filling->outdated) {
        for (size_t i = 0; i < PIECE && filling->next_outdated < filling->outdated; i++)
            candidates_encode(&bayesian->pool, filling->next_outdated++);
        filling->is_under_way = filling->next_outdated < filling->outdated;
        return true;
    }
    return (bayesian->pool_is_whole ? list_a_piece : sample_a_piece)(bayesian, evidence, error);
}

static void close_surrogates(Bayesian *bayesian) {
    for (size_t i = 0; i < QUANTITIES; i++)
        surrogate_close(&bayesian->surrogates[i]);
}

static void begin_rebuilding(Bayesian *bayesian, const Evidence *evidence) {
    size_t kept[MOST_RESULTS_KEPT];
    size_t results = sample_results(evidence, &evidence->own, MOST_RESULTS_KEPT, kept);
    size_t pending = evidence->pending_count;
    pending = pending < MOST_PENDING_ROWS ? pending : MOST_PENDING_ROWS;
    size_t rows = results + pending + results / 2 + 4, size = evidence->settings.size;
    bayesian->rows = (Rows){.capacity = rows};
    bayesian->results_taken = evidence->own.count;
    bool was_whole = bayesian->pool_is_whole && !bayesian->filling.is_under_way;
    bayesian->pool_is_whole = size && size <= MOST_LISTED && size * rows <= MOST_CELLS;
    size_t sampled = MOST_CELLS / rows < MOST_SAMPLED ? MOST_CELLS / rows : MOST_SAMPLED;
    if (evidence->settings.is_brief) {
        bayesian->pool_is_whole &= size <= MOST_IF_BRIEF;
        sampled = MOST_IF_BRIEF;
    }
    close_surrogates(bayesian);
    bool has_news = bayesian->features.reports.log_registers.all.count !=
                    evidence->reports.log_registers.all.count;
    features_refresh(&bayesian->features);
    // Listing a space is slow, so a whole pool is kept. It has room for rows that are not valid.
    bool keeps_pool = was_whole && bayesian->pool_is_whole &&
                      bayesian->pool.count + rows <= bayesian->pool.capacity;
    if (!keeps_pool) {
        candidates_close(&bayesian->pool);
        candidates_open(&bayesian->pool, &bayesian->features,
                        bayesian->pool_is_whole ? size + MOST_ROWS_LEARNED : rows + sampled);
    }
    for (size_t i = 0; i < results; i++)
        add_row(bayesian, evidence->own.items[kept[i]], false);
    for (size_t i = evidence->pending_count - pending; i < evidence->pending_count; i++)
        add_row(bayesian, (Observation){.point = evidence->pending[i]}, true);
    Filling *filling = &bayesian->filling;
    if (keeps_pool) {
        *filling = (Filling){has_news, .outdated = bayesian->pool.count};
        return;
    }
    *filling = (Filling){true, .fifth = (pool_limit(bayesian) - bayesian->pool.count) / 5};
    filling->centre_count =
        source_best(&evidence->own, evidence_aim(evidence), CENTRES, filling->centres);
}

// Returns whether there was room for them all.
static bool take_results(Bayesian *bayesian, const Evidence *evidence) {
    Rows *rows = &bayesian->rows;
    for (; bayesian->results_taken < evidence->own.count; bayesian->results_taken++) {
        Observation result = evidence->own.items[bayesian->results_taken];
        size_t row = 0;
        while (row < rows->count && rows->items[row].point != result.point)
            row++;
        if (row == rows->capacity)
            return false;
        if (row == rows->count)
            add_row(bayesian, result, false);
        rows->items[row] = result;
        rows->pending[row] = false;
    }
    return rows->count < rows->capacity;
}

// Adds candidates to a sampled pool: the neighbours of new results that are among the best, and the
// points that the hints rate highest.
static bool widen_pool(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    CandidatePool *pool = &bayesian->pool;
    size_t first_new = bayesian->results_widened;
    bayesian->results_widened = evidence->own.count;
    Observation best[3];
    size_t count = source_best(&evidence->own, evidence_aim(evidence), COUNT_OF(best), best);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = first_new; j < evidence->own.count; j++) {
            size_t limit = pool->count + NEW_NEIGHBOURS;
            if (evidence->own.items[j].point == best[i].point &&
                !candidates_add_near(pool, evidence, best[i].point,
                                     limit < pool_limit(bayesian) ? limit : pool_limit(bayesian),
                                     &bayesian->rng, error))
                return false;
        }
    }
    for (size_t i = 0; i < evidence->other_count; i++) {
        count = source_best(&evidence->others[i], evidence_aim(evidence), COUNT_OF(best), best);
        for (size_t j = 0; j < count; j++)
            if (!candidates_offer(pool, evidence, best[j].point, pool_limit(bayesian), error))
                return false;
    }
    return true;
}

static bool errors_matter(const Evidence *evidence) {
    return evidence->settings.frontier ? evidence->most_error > evidence->least_error
                                       : evidence->most_error > evidence->settings.max_error;
}

static const Surrogate *updated_surrogate(Bayesian *bayesian, Quantity quantity,
                                          const Evidence *evidence) {
    Surrogate *surrogate = &bayesian->surrogates[quantity];
    if (!surrogate->mean)
        surrogate_open(surrogate, quantity, evidence, &bayesian->rows, &bayesian->pool);
    surrogate_update(surrogate, evidence, &bayesian->rows, &bayesian->pool);
    return surrogate;
}

static bool is_opening(const Evidence *evidence) {
    double trials = evidence->settings.constants->opening_trials;
    trials = evidence->other_count ? fmax(trials, 1 + HINTS_TAKEN) : trials;
    return evidence->own.count < FEWEST_RESULTS || (double)evidence->seen.count < trials;
}

static void take_evidence(Bayesian *bayesian, const Evidence *evidence) {
    if (!bayesian->features.spec) {
        features_open(&bayesian->features, evidence);
        bayesian->rng.seed = evidence->settings.seed;
    }
    if (is_opening(evidence))
        return;
    bool crowded = !bayesian->pool_is_whole && bayesian->pool.count >= pool_limit(bayesian);
    if (!take_results(bayesian, evidence) || crowded)
        begin_rebuilding(bayesian, evidence);
}

// Returns whether the surrogate was so far behind the pool that a piece had to be done.
static bool score_a_piece(Bayesian *bayesian, Quantity quantity, const Evidence *evidence) {
    Surrogate *surrogate = &bayesian->surrogates[quantity];
    if (!surrogate->mean) {
        surrogate_open(surrogate, quantity, evidence, &bayesian->rows, &bayesian->pool);
        return true;
    }
    CandidatePool start = bayesian->pool;
    start.count = surrogate->projected_candidates + PIECE;
    if (start.count >= bayesian->pool.count)
        return false;
    surrogate_update(surrogate, evidence, &bayesian->rows, &start);
    return true;
}

static bool prepare(void *state, const Evidence *evidence, bool *is_ready, Error *error) {
    Bayesian *bayesian = state;
    take_evidence(bayesian, evidence);
    *is_ready = is_opening(evidence);
    if (bayesian->filling.is_under_way)
        return fill_a_piece(bayesian, evidence, error);
    *is_ready = *is_ready ||
                (!score_a_piece(bayesian, QUANTITY_TIME, evidence) &&
                 !(errors_matter(evidence) && score_a_piece(bayesian, QUANTITY_ERROR, evidence)));
    return true;
}

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Bayesian *bayesian = state;
    take_evidence(bayesian, evidence);
    if (is_opening(evidence))
        return opening_next(&bayesian->opening, evidence, &bayesian->features, point, error);
    while (bayesian->filling.is_under_way)
        if (!fill_a_piece(bayesian, evidence, error))
            return false;
    if (!bayesian->pool_is_whole && !widen_pool(bayesian, evidence, error))
        return false;
    compile_costs_update(&bayesian->costs, evidence);
    const Surrogate *times = updated_surrogate(bayesian, QUANTITY_TIME, evidence);
    const Surrogate *errors =
        errors_matter(evidence) ? updated_surrogate(bayesian, QUANTITY_ERROR, evidence) : NULL;
    *point = acquire(evidence, &bayesian->rows, &bayesian->pool, times, errors, &bayesian->costs,
                     &bayesian->promise);
    bayesian->has_promise = true;
    if (*point != NO_POINT)
        add_row(bayesian, (Observation){.point = *point}, true);
    return true;
}

static double promise(const void *state) {
    const Bayesian *bayesian = state;
    return bayesian->has_promise ? bayesian->promise : NAN;
}

static void release(void *state) {
    Bayesian *bayesian = state;
    close_surrogates(bayesian);
    candidates_close(&bayesian->pool);
    compile_costs_free(&bayesian->costs);
    features_close(&bayesian->features);
    opening_close(&bayesian->opening);
}

_Static_assert(MOST_RESULTS_KEPT * 3 / 2 + MOST_PENDING_ROWS + 4 <= MOST_ROWS_LEARNED,
               "the largest surrogate must fit its rows");

const Strategy bayesian_strategy = {true, sizeof(Bayesian), next, release, prepare, promise};
