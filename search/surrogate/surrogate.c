#include "search/surrogate/surrogate.h"

#include <stdlib.h>

enum {
    MOST_TRENDS = MOST_HINT_SOURCES + DRAWBACKS,
    MOST_ROWS_FITTED = 96,
    FEWEST_ROWS_FITTED = 10
};

// An error repeats exactly, depends on few parameters, and changes little from shape to shape.
static const double ERROR_NOISE = 0.004, ERROR_FREEDOM = 1.5;
static const double HINT_SLOPES[QUANTITIES] = {[QUANTITY_TIME] = 0.3, [QUANTITY_ERROR] = 1};
static const double HINT_FIRMNESS = 30;

typedef struct {
    const float *values; // for each candidate
    double slope;        // the prior, used until it is fitted
    double firmness;     // of the prior, as a count of results
    float centre;
    float whitened[MOST_ROWS_LEARNED];
} Trend;

// Returns their mean, which is also what the pending rows get.
static float score_rows(Surrogate *surrogate, const Evidence *evidence, const Rows *rows) {
    Observation known[MOST_ROWS_LEARNED] = {0};
    float scores[MOST_ROWS_LEARNED], mean = 0;
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (!rows->pending[i])
            known[count++] = rows->items[i];
    scores_make(surrogate->quantity, evidence, known, count, scores);
    for (size_t i = 0; i < count; i++)
        mean += scores[i] / (float)count;
    for (size_t i = 0, next = 0; i < rows->count; i++)
        surrogate->scores[i] = rows->pending[i] ? mean : scores[next++];
    return mean;
}

void surrogate_open(Surrogate *surrogate, Quantity quantity, const Evidence *evidence,
                    const Rows *rows, const CandidatePool *pool) {
    size_t blocks = lane_blocks(pool->capacity), width = pool->features->count, count = 0;
    *surrogate =
        (Surrogate){quantity, allocate(blocks, sizeof(Lanes)), allocate(blocks, sizeof(Lanes)),
                    .whitened = allocate(blocks * rows->capacity, sizeof(Lanes)),
                    .explained = allocate(blocks, sizeof(Lanes))};
    float mean = score_rows(surrogate, evidence, rows), values[MOST_ROWS_FITTED];
    AUTO_FREE float *vectors = allocate(MOST_ROWS_FITTED * width, sizeof *vectors);
    for (size_t i = 0; i < rows->count; i += rows->count / (MOST_ROWS_FITTED + 1) + 1) {
        if (rows->pending[i] || count == MOST_ROWS_FITTED)
            continue;
        candidates_vector(pool, rows->candidates[i], vectors + count * width);
        values[count++] = surrogate->scores[i] - mean;
    }
    const SearchConstants *constants = evidence->settings.constants;
    bool is_time = quantity == QUANTITY_TIME;
    Covariance covariance = {width, .noise = (float)(is_time ? constants->noise : ERROR_NOISE),
                             .short_share = (float)constants->short_share};
    for (size_t i = 0; i < width; i++)
        if (pool->features->items[i].kind == FEATURE_ORDER)
            covariance.bends[i] = (float)constants->order_bend;
    double freedom = is_time ? constants->freedom : ERROR_FREEDOM;
    covariance_fit(&covariance, pool->features, vectors, values, count,
                   count < FEWEST_ROWS_FITTED ? 0 : freedom);
    gaussian_open(&surrogate->gaussian, &covariance, rows->capacity);
}

void surrogate_close(Surrogate *surrogate) {
    free(surrogate->mean);
    free(surrogate->deviation);
    free(surrogate->whitened);
    free(surrogate->explained);
    gaussian_close(&surrogate->gaussian);
    for (size_t i = 0; i < MOST_HINT_SOURCES; i++)
        prior_close(&surrogate->priors[i]);
    *surrogate = (Surrogate){0};
}

static size_t list_trends(Surrogate *surrogate, const Evidence *evidence, const CandidatePool *pool,
                          Trend *trends) {
    size_t count = 0;
    double sources = (double)evidence->other_count;
    for (size_t i = 0; i < evidence->other_count; i++) {
        Prior *prior = &surrogate->priors[i];
        prior_update(prior, surrogate->quantity, evidence, &evidence->others[i],
                     &surrogate->gaussian.covariance, pool);
        trends[count++] = (Trend){prior->expected, HINT_SLOPES[surrogate->quantity] / sources,
                                  .firmness = HINT_FIRMNESS * sources};
    }
    const SearchConstants *constants = evidence->settings.constants;
    for (size_t i = 0; surrogate->quantity == QUANTITY_TIME && i < DRAWBACKS; i++)
        trends[count++] = (Trend){(const float *)pool->drawbacks[i], constants->drawback_slopes[i],
                                  .firmness = constants->drawback_firmness};
    return count;
}

static void whiten_trend(Trend *trend, const Gaussian *gaussian, const Rows *rows) {
    size_t known = 0;
    for (size_t i = 0; i < rows->count; i++) {
        trend->whitened[i] = trend->values[rows->candidates[i]];
        trend->centre += rows->pending[i] ? 0 : trend->whitened[i];
        known += !rows->pending[i];
    }
    trend->centre /= fmaxf((float)known, 1);
    for (size_t i = 0; i < rows->count; i++)
        trend->whitened[i] -= trend->centre;
    gaussian_whiten(gaussian, rows->pending, trend->whitened);
}

// Ridge regression, one slope at a time. No slope goes below zero: a hint that is wrong is ignored,
// not turned round. Leaves in `residual` what the trends do not explain.
static void fit_trends(Trend *trends, size_t count, float *residual, size_t rows) {
    double believed[MOST_TRENDS];
    for (size_t t = 0; t < count; t++) {
        believed[t] = trends[t].slope;
        trends[t].slope = 0;
    }
    for (size_t step = 0; step < count * (count > 1 ? 10 : 1); step++) {
        Trend *trend = &trends[step % count];
        double pull = trend->firmness * (believed[step % count] - trend->slope),
               stiffness = trend->firmness;
        for (size_t i = 0; i < rows; i++) {
            pull += trend->whitened[i] * residual[i];
            stiffness += trend->whitened[i] * trend->whitened[i];
        }
        double change = fmax(pull / stiffness, -trend->slope);
        trend->slope += change;
        for (size_t i = 0; i < rows; i++)
            residual[i] -= (float)change * trend->whitened[i];
    }
}

static void add_trend(const Trend *trend, float *restrict means, size_t count) {
    float slope = (float)trend->slope, centre = trend->centre;
    const float *values = trend->values;
    if (slope > 0)
        for (size_t i = 0; i < count; i++)
            means[i] += slope * (values[i] - centre);
}

// Brings one block's projections up to date, and gives the variance that the rows leave it.
static Lanes project(Surrogate *surrogate, const CandidatePool *pool, size_t block) {
    const Gaussian *gaussian = &surrogate->gaussian;
    Lanes *whitened = surrogate->whitened + block * gaussian->capacity;
    bool has_new_candidates = pool->count > surrogate->projected_candidates &&
                              block >= surrogate->projected_candidates / LANES;
    size_t start = has_new_candidates ? 0 : surrogate->projected_rows;
    if (start == 0)
        surrogate->explained[block] = (Lanes){0};
    gaussian_project(gaussian, candidates_block(pool, block), start, whitened);
    for (size_t i = start; i < gaussian->count; i++)
        surrogate->explained[block] += whitened[i] * whitened[i];
    return covariance_at(&gaussian->covariance, 0) - surrogate->explained[block];
}

void surrogate_update(Surrogate *surrogate, const Evidence *evidence, const Rows *rows,
                      const CandidatePool *pool) {
    Gaussian *gaussian = &surrogate->gaussian;
    while (gaussian->count < rows->count) {
        float vector[MOST_FEATURES];
        candidates_vector(pool, rows->candidates[gaussian->count], vector);
        gaussian_add(gaussian, vector);
    }
    float centre = score_rows(surrogate, evidence, rows), residual[MOST_ROWS_LEARNED];
    for (size_t i = 0; i < rows->count; i++)
        residual[i] = surrogate->scores[i] - centre;
    gaussian_whiten(gaussian, rows->pending, residual);

    Trend trends[MOST_TRENDS];
    size_t trend_count = list_trends(surrogate, evidence, pool, trends);
    for (size_t t = 0; t < trend_count; t++)
        whiten_trend(&trends[t], gaussian, rows);
    fit_trends(trends, trend_count, residual, rows->count);

    float squares = 1e-3f, known = 0;
    for (size_t i = 0; i < rows->count; i++) {
        squares += residual[i] * residual[i];
        known += rows->pending[i] ? 0 : 1;
    }
    float scale = squares / fmaxf(known, 1);
    for (size_t block = 0; block < lane_blocks(pool->count); block++) {
        Lanes variance = scale * project(surrogate, pool, block);
        Lanes mean = centre + lanes_dot(surrogate->whitened + block * gaussian->capacity, residual,
                                        rows->count);
        memcpy(surrogate->mean + block * LANES, &mean, sizeof mean);
        memcpy(surrogate->deviation + block * LANES, &variance, sizeof variance);
    }
    for (float *at = surrogate->deviation, *end = at + pool->count; at < end; at++)
        *at = sqrtf(*at > 1e-8f ? *at : 1e-8f);
    surrogate->projected_candidates = pool->count;
    surrogate->projected_rows = rows->count;
    for (size_t t = 0; t < trend_count; t++)
        add_trend(&trends[t], surrogate->mean, pool->count);
    for (size_t i = 0; i < rows->count; i++)
        if (rows->pending[i])
            surrogate->scores[i] = surrogate->mean[rows->candidates[i]];
}
