// Bayesian optimisation. The cost of a proposal is rows * candidates, so both are limited. When the
// rows are full, the surrogate is rebuilt with more rows and fewer candidates. At the largest size
// it learns from a sample of the results.
#include <stdlib.h>

#include "search/surrogate/acquisition.h"

enum {
    OPENING_TRIALS = 8,
    FEWEST_RESULTS = 3,
    MOST_PENDING_ROWS = 128,
    MOST_RESULTS_KEPT = 256,
    MOST_CELLS = 3 << 20, // rows times candidates
    MOST_SAMPLED = 6144,
    MOST_IF_BRIEF = 1024, // candidates, listed or sampled
    CENTRES = 12,         // the best results, whose surroundings a sampled pool starts with
    NEW_NEIGHBOURS = 96   // of each result that enters the best few
};

typedef struct {
    Features features;
    Opening opening;
    Rng rng;
    CompileCosts costs;

    Rows rows;
    size_t results_taken;
    CandidatePool pool;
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

static bool add_whole_space(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    for (Point point = 0;; point++) {
        if (!space_next(evidence->space, point, &point, error))
            return false;
        if (point == NO_POINT || bayesian->pool.count >= pool_limit(bayesian))
            return true;
        if (!point_set_has(&bayesian->pool.point_set, point) &&
            !point_set_has(&evidence->seen, point))
            candidates_place(&bayesian->pool, point);
    }
}

// Two fifths near the best results and a fifth at random; the rest is left for later neighbours.
static bool add_sample(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    CandidatePool *pool = &bayesian->pool;
    size_t fifth = (pool_limit(bayesian) - pool->count) / 5;
    Observation best[CENTRES];
    size_t count = source_best(&evidence->own, evidence_aim(evidence), CENTRES, best);
    for (size_t i = 0; i < count; i++)
        if (!candidates_add_near(pool, evidence, best[i].point, pool->count + 2 * fifth / count,
                                 &bayesian->rng, error))
            return false;
    return candidates_add_random(pool, evidence, pool->count + fifth, &bayesian->rng, error);
}

static void close_surrogates(Bayesian *bayesian) {
    for (size_t i = 0; i < QUANTITIES; i++)
        surrogate_close(&bayesian->surrogates[i]);
}

static bool rebuild(Bayesian *bayesian, const Evidence *evidence, Error *error) {
    size_t kept[MOST_RESULTS_KEPT];
    size_t results = sample_results(evidence, &evidence->own, MOST_RESULTS_KEPT, kept);
    size_t pending = evidence->pending_count;
    pending = pending < MOST_PENDING_ROWS ? pending : MOST_PENDING_ROWS;
    size_t rows = results + pending + results / 2 + 4, size = evidence->settings.size;
    bayesian->rows = (Rows){.capacity = rows};
    bayesian->results_taken = evidence->own.count;
    bayesian->pool_is_whole = size && size <= MOST_LISTED && size * rows <= MOST_CELLS;
    size_t sampled = MOST_CELLS / rows < MOST_SAMPLED ? MOST_CELLS / rows : MOST_SAMPLED;
    if (evidence->settings.is_brief) {
        bayesian->pool_is_whole &= size <= MOST_IF_BRIEF;
        sampled = MOST_IF_BRIEF;
    }
    close_surrogates(bayesian);
    candidates_close(&bayesian->pool);
    candidates_open(&bayesian->pool, &bayesian->features,
                    rows + (bayesian->pool_is_whole ? size : sampled));
    for (size_t i = 0; i < results; i++)
        add_row(bayesian, evidence->own.items[kept[i]], false);
    for (size_t i = evidence->pending_count - pending; i < evidence->pending_count; i++)
        add_row(bayesian, (Observation){.point = evidence->pending[i]}, true);
    return (bayesian->pool_is_whole ? add_whole_space : add_sample)(bayesian, evidence, error);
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
static bool widen_pool(Bayesian *bayesian, const Evidence *evidence, size_t first_new,
                       Error *error) {
    CandidatePool *pool = &bayesian->pool;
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

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Bayesian *bayesian = state;
    if (!bayesian->features.spec) {
        features_open(&bayesian->features, evidence->space->spec);
        bayesian->rng.seed = evidence->settings.seed;
    }
    if (evidence->own.count < FEWEST_RESULTS || evidence->seen.count < OPENING_TRIALS)
        return opening_next(&bayesian->opening, evidence, &bayesian->features, point, error);

    size_t first_new = bayesian->results_taken;
    bool crowded = !bayesian->pool_is_whole && bayesian->pool.count >= pool_limit(bayesian);
    if ((!take_results(bayesian, evidence) || crowded) && !rebuild(bayesian, evidence, error))
        return false;
    if (!bayesian->pool_is_whole && !widen_pool(bayesian, evidence, first_new, error))
        return false;
    compile_costs_update(&bayesian->costs, evidence);
    const Surrogate *times = updated_surrogate(bayesian, QUANTITY_TIME, evidence);
    const Surrogate *errors =
        errors_matter(evidence) ? updated_surrogate(bayesian, QUANTITY_ERROR, evidence) : NULL;
    *point = acquire(evidence, &bayesian->rows, &bayesian->pool, times, errors, &bayesian->costs);
    if (*point != NO_POINT)
        add_row(bayesian, (Observation){.point = *point}, true);
    return true;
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

const Strategy bayesian_strategy = {true, sizeof(Bayesian), next, release};
