#include "search/surrogate/prior.h"

#include <stdlib.h>

#include "core/plan/main_launch.h"

enum { MOST_ROWS = 96 };
// A source that is still being measured is learned again each time it has grown by this much.
static const double GROWTH_BEFORE_RELEARNING = 1.3;

typedef struct Scored {
    Point point;
    float score;
} Scored;

static int compare_points(const void *a, const void *b) {
    Point first = ((const Scored *)a)->point, second = ((const Scored *)b)->point;
    return (first > second) - (first < second);
}

static const Scored *find(const Prior *prior, Point point) {
    return bsearch(&(Scored){.point = point}, prior->scored, prior->scored_count, sizeof(Scored),
                   compare_points);
}

void prior_close(Prior *prior) {
    free(prior->expected);
    free(prior->scored);
    free(prior->row_weights);
    gaussian_close(&prior->gaussian);
    *prior = (Prior){0};
}

static void score_hints(Prior *prior, Quantity quantity, const Evidence *evidence,
                        const Source *source) {
    AUTO_FREE float *scores = allocate(source->count, sizeof *scores);
    scores_make(quantity, evidence, source->items, source->count, scores);
    prior->scored = allocate(source->count, sizeof(Scored));
    prior->scored_count = source->count;
    for (size_t i = 0; i < source->count; i++) {
        prior->scored[i] = (Scored){source->items[i].point, scores[i]};
        prior->centre += scores[i] / (float)source->count;
    }
    qsort(prior->scored, source->count, sizeof(Scored), compare_points);
}

static void learn(Prior *prior, const Evidence *evidence, const Source *source,
                  const Covariance *covariance, const Features *features) {
    size_t indices[MOST_ROWS];
    Source scored_part = {source->id, source->items, prior->scored_count};
    size_t count = sample_results(evidence, &scored_part, MOST_ROWS, indices);
    gaussian_open(&prior->gaussian, covariance, count);
    prior->row_weights = allocate(count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        float vector[MOST_FEATURES];
        Point point = source->items[indices[i]].point;
        features_encode(features, point, main_launch_facts(evidence->space, point), vector);
        gaussian_add(&prior->gaussian, vector);
        prior->row_weights[i] = find(prior, point)->score - prior->centre;
    }
    gaussian_whiten(&prior->gaussian, NULL, prior->row_weights);
    gaussian_unwhiten(&prior->gaussian, prior->row_weights);
}

void prior_update(Prior *prior, Quantity quantity, const Evidence *evidence, const Source *source,
                  const Covariance *covariance, const CandidatePool *pool) {
    if ((double)source->count > GROWTH_BEFORE_RELEARNING * (double)prior->scored_count) {
        prior_close(prior);
        prior->expected = allocate(pool->capacity, sizeof(float));
        score_hints(prior, quantity, evidence, source);
    }
    size_t predicted_block = SIZE_MAX;
    Lanes predicted = {0};
    for (; prior->filled < pool->count; prior->filled++) {
        size_t index = prior->filled;
        const Scored *measured = find(prior, pool->points[index]);
        if (!measured && !prior->row_weights)
            learn(prior, evidence, source, covariance, pool->features);
        if (!measured && predicted_block != index / LANES) {
            predicted_block = index / LANES;
            predicted = gaussian_predict(&prior->gaussian, candidates_block(pool, predicted_block),
                                         prior->row_weights);
        }
        prior->expected[index] =
            measured ? measured->score : prior->centre + predicted[index % LANES];
    }
}
