#include "search/surrogate/candidates.h"

#include <stdlib.h>

#include "core/plan/main_launch.h"

enum { TRIES_A_POINT = 4, MOST_MUTATIONS = 3, MOST_EMPTY_DRAWS = 4 };

void candidates_open(CandidatePool *pool, const Features *features, size_t capacity) {
    *pool = (CandidatePool){features,
                            0,
                            capacity,
                            allocate(capacity, sizeof(Point)),
                            allocate(lane_blocks(capacity) * features->count, sizeof(Lanes)),
                            .planned = allocate(capacity, sizeof(LaunchFacts))};
    for (size_t i = 0; i < DRAWBACKS; i++)
        pool->drawbacks[i] = allocate(lane_blocks(capacity), sizeof(Lanes));
}

void candidates_close(CandidatePool *pool) {
    free(pool->points);
    free(pool->blocks);
    free(pool->planned);
    for (size_t i = 0; i < DRAWBACKS; i++)
        free(pool->drawbacks[i]);
    point_set_free(&pool->point_set);
    *pool = (CandidatePool){0};
}

void candidates_encode(CandidatePool *pool, size_t index) {
    size_t width = pool->features->count;
    float vector[MOST_FEATURES], drawbacks[DRAWBACKS];
    features_encode(pool->features, pool->points[index], pool->planned[index], vector);
    for (size_t i = 0; i < width; i++)
        pool->blocks[index / LANES * width + i][index % LANES] = vector[i];
    features_drawbacks(pool->features, pool->points[index], pool->planned[index], drawbacks);
    for (size_t i = 0; i < DRAWBACKS; i++)
        pool->drawbacks[i][index / LANES][index % LANES] = drawbacks[i];
}

size_t candidates_place(CandidatePool *pool, Point point) {
    size_t index = 0;
    if (!point_set_add(&pool->point_set, point)) {
        while (pool->points[index] != point)
            index++;
        return index;
    }
    index = pool->count++;
    pool->points[index] = point;
    pool->planned[index] = main_launch_facts(pool->features->evidence->space, point);
    candidates_encode(pool, index);
    return index;
}

void candidates_vector(const CandidatePool *pool, size_t index, float *vector) {
    for (size_t i = 0; i < pool->features->count; i++)
        vector[i] = candidates_block(pool, index / LANES)[i][index % LANES];
}

bool candidates_offer(CandidatePool *pool, const Evidence *evidence, Point point, size_t limit,
                      Error *error) {
    bool open = false;
    if (pool->count < limit && !point_set_has(&pool->point_set, point) &&
        !evidence_is_open(evidence, point, &open, error))
        return false;
    if (open)
        candidates_place(pool, point);
    return true;
}

bool candidates_add_near(CandidatePool *pool, const Evidence *evidence, Point centre, size_t limit,
                         Rng *rng, Error *error) {
    size_t tries = limit > pool->count ? TRIES_A_POINT * (limit - pool->count) : 0;
    for (size_t i = 0; i < tries && pool->count < limit; i++) {
        Point point = centre;
        for (size_t left = 1 + rng_below(rng, MOST_MUTATIONS); left > 0; left--)
            point = mutate(evidence->space, pool->features, point, rng);
        if (!candidates_offer(pool, evidence, point, limit, error))
            return false;
    }
    return true;
}

bool candidates_add_random(CandidatePool *pool, const Evidence *evidence, size_t limit, Rng *rng,
                           Error *error) {
    const Space *space = evidence->space;
    size_t tries = limit > pool->count ? limit - pool->count : 0, empty = 0;
    for (size_t i = 0; i < tries && pool->count < limit && empty < MOST_EMPTY_DRAWS; i++) {
        Point point;
        if (!space_draw(space, rng->seed, rng->position++, &point, error))
            return false;
        empty += point == NO_POINT;
        if (point == NO_POINT)
            continue;
        Point rounded = space_settle(space, features_round(pool->features, point, rng->position));
        if (!candidates_offer(pool, evidence, point, limit, error) ||
            !candidates_offer(pool, evidence, rounded, limit, error))
            return false;
    }
    return true;
}
