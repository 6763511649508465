// Bayesian optimisation. A proposal costs rows times candidates, and both are bounded: when the
// rows are full the model is built anew, with more rows and fewer candidates or, in the end, with a
// sample of the results.
#include <stdlib.h>

#include "search/surrogate/acquisition.h"

enum {
    OPENING_TRIALS = 8,
    FEWEST_RESULTS = 3,
    MOST_PENDING_ROWS = 128,
    MOST_RESULTS_KEPT = 256,
    MOST_CELLS = 3 << 20, // rows times candidates
    MOST_SAMPLED = 6144,
    CENTRES = 12,       // the best results, whose surroundings a sampled pool starts with
    NEW_NEIGHBOURS = 96 // of each result that enters the best few
};

typedef struct {
    Features features;
    Opening opening;
    Dice dice;
    CompileCosts costs;

    Rows rows;
    size_t results_taken;
    CandidatePool pool;
    bool pool_is_whole;
    Surrogate surrogates[QUANTITIES]; // that of errors opens once they matter
} Bayesian;

static void add_row(Bayesian *model, Observation item, bool pending) {
    Rows *rows = &model->rows;
    rows->candidates[rows->count] = candidates_place(&model->pool, item.point);
    rows->items[rows->count] = item;
    rows->pending[rows->count++] = pending;
}

// Places are kept for the rows to come, whose points may be new to the pool.
static size_t pool_limit(const Bayesian *model) {
    return model->pool.capacity - (model->rows.capacity - model->rows.count);
}

static bool add_whole_space(Bayesian *model, const Evidence *evidence, Error *error) {
    for (Point point = 0;; point++) {
        if (!space_next(evidence->space, point, &point, error))
            return false;
        if (point == NO_POINT || model->pool.count >= pool_limit(model))
            return true;
        if (!point_set_has(&model->pool.members, point) && !point_set_has(&evidence->seen, point))
            candidates_place(&model->pool, point);
    }
}

// Two fifths near the best results and a fifth at random; the rest is left for later neighbours.
static bool add_sample(Bayesian *model, const Evidence *evidence, Error *error) {
    CandidatePool *pool = &model->pool;
    size_t fifth = (pool_limit(model) - pool->count) / 5;
    Observation best[CENTRES];
    size_t count = source_best(&evidence->own, evidence_aim(evidence), CENTRES, best);
    for (size_t i = 0; i < count; i++)
        if (!candidates_add_near(pool, evidence, best[i].point, pool->count + 2 * fifth / count,
                                 &model->dice, error))
            return false;
    return candidates_add_random(pool, evidence, pool->count + fifth, &model->dice, error);
}

static void close_surrogates(Bayesian *model) {
    for (size_t i = 0; i < QUANTITIES; i++)
        surrogate_close(&model->surrogates[i]);
}

static bool rebuild(Bayesian *model, const Evidence *evidence, Error *error) {
    size_t kept[MOST_RESULTS_KEPT];
    size_t results = sample_results(evidence, &evidence->own, MOST_RESULTS_KEPT, kept);
    size_t pending = evidence->pending_count;
    pending = pending < MOST_PENDING_ROWS ? pending : MOST_PENDING_ROWS;
    size_t rows = results + pending + results / 2 + 4, size = evidence->settings.size;
    model->rows = (Rows){.capacity = rows};
    model->results_taken = evidence->own.count;
    model->pool_is_whole = size && size <= MOST_LISTED && size * rows <= MOST_CELLS;
    size_t sampled = MOST_CELLS / rows < MOST_SAMPLED ? MOST_CELLS / rows : MOST_SAMPLED;
    close_surrogates(model);
    candidates_close(&model->pool);
    candidates_open(&model->pool, &model->features, rows + (model->pool_is_whole ? size : sampled));
    for (size_t i = 0; i < results; i++)
        add_row(model, evidence->own.items[kept[i]], false);
    for (size_t i = evidence->pending_count - pending; i < evidence->pending_count; i++)
        add_row(model, (Observation){.point = evidence->pending[i]}, true);
    return (model->pool_is_whole ? add_whole_space : add_sample)(model, evidence, error);
}

// Returns whether there was room for them all.
static bool take_results(Bayesian *model, const Evidence *evidence) {
    Rows *rows = &model->rows;
    for (; model->results_taken < evidence->own.count; model->results_taken++) {
        Observation result = evidence->own.items[model->results_taken];
        size_t row = 0;
        while (row < rows->count && rows->items[row].point != result.point)
            row++;
        if (row == rows->capacity)
            return false;
        if (row == rows->count)
            add_row(model, result, false);
        rows->items[row] = result;
        rows->pending[row] = false;
    }
    return rows->count < rows->capacity;
}

// Lets a sampled pool follow the search: to the surroundings of the latest results if they are
// among the best, and to what the hints like most.
static bool widen_pool(Bayesian *model, const Evidence *evidence, size_t first_new, Error *error) {
    CandidatePool *pool = &model->pool;
    Observation best[3];
    size_t count = source_best(&evidence->own, evidence_aim(evidence), COUNT_OF(best), best);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = first_new; j < evidence->own.count; j++) {
            size_t limit = pool->count + NEW_NEIGHBOURS;
            if (evidence->own.items[j].point == best[i].point &&
                !candidates_add_near(pool, evidence, best[i].point,
                                     limit < pool_limit(model) ? limit : pool_limit(model),
                                     &model->dice, error))
                return false;
        }
    }
    for (size_t i = 0; i < evidence->other_count; i++) {
        count = source_best(&evidence->others[i], evidence_aim(evidence), COUNT_OF(best), best);
        for (size_t j = 0; j < count; j++)
            if (!candidates_offer(pool, evidence, best[j].point, pool_limit(model), error))
                return false;
    }
    return true;
}

static bool errors_matter(const Evidence *evidence) {
    return evidence->settings.frontier ? evidence->most_error > evidence->least_error
                                       : evidence->most_error > evidence->settings.max_error;
}

static const Surrogate *believe(Bayesian *model, Quantity quantity, const Evidence *evidence) {
    Surrogate *surrogate = &model->surrogates[quantity];
    if (!surrogate->mean)
        surrogate_open(surrogate, quantity, evidence, &model->rows, &model->pool);
    surrogate_update(surrogate, evidence, &model->rows, &model->pool);
    return surrogate;
}

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Bayesian *model = state;
    if (!model->features.spec) {
        features_open(&model->features, evidence->space->spec);
        model->dice.seed = evidence->settings.seed;
    }
    if (evidence->own.count < FEWEST_RESULTS || evidence->seen.count < OPENING_TRIALS)
        return opening_next(&model->opening, evidence, &model->features, point, error);

    size_t first_new = model->results_taken;
    bool crowded = !model->pool_is_whole && model->pool.count >= pool_limit(model);
    if ((!take_results(model, evidence) || crowded) && !rebuild(model, evidence, error))
        return false;
    if (!model->pool_is_whole && !widen_pool(model, evidence, first_new, error))
        return false;
    compile_costs_update(&model->costs, evidence);
    const Surrogate *times = believe(model, QUANTITY_TIME, evidence);
    const Surrogate *errors =
        errors_matter(evidence) ? believe(model, QUANTITY_ERROR, evidence) : NULL;
    *point = acquire(evidence, &model->rows, &model->pool, times, errors, &model->costs);
    if (*point != NO_POINT)
        add_row(model, (Observation){.point = *point}, true);
    return true;
}

static void release(void *state) {
    Bayesian *model = state;
    close_surrogates(model);
    candidates_close(&model->pool);
    compile_costs_free(&model->costs);
    features_close(&model->features);
    opening_close(&model->opening);
}

_Static_assert(MOST_RESULTS_KEPT * 3 / 2 + MOST_PENDING_ROWS + 4 <= MOST_ROWS_LEARNED,
               "the largest model must fit its rows");

const Strategy bayesian_strategy = {true, sizeof(Bayesian), next, release};
