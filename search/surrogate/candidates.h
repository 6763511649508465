// The candidates that the surrogate scores: all of a small space, or else a sample that favours the
// neighbours of the best results. Points are only added, so an index is valid until the pool is
// closed.
#pragma once

#include "search/moves.h"
#include "search/surrogate/lanes.h"

// A zeroed one can be closed.
typedef struct {
    const Features *features;
    size_t count, capacity;
    Point *points;
    Lanes *blocks; // for each LANES candidates, one Lanes a feature
    LaunchFacts *planned;
    Lanes *drawbacks[DRAWBACKS]; // one float for each candidate
    PointSet point_set;
} CandidatePool;

// Borrows the features.
void candidates_open(CandidatePool *pool, const Features *features, size_t capacity);
void candidates_close(CandidatePool *pool);

// Gives the point's index, adding it if it is new. There must be room.
size_t candidates_place(CandidatePool *pool, Point point);
// Describes the candidate again, after features_refresh.
void candidates_encode(CandidatePool *pool, size_t index);
void candidates_vector(const CandidatePool *pool, size_t index, float *vector);
// These add open points only, and stop when the pool holds `limit`.
bool candidates_offer(CandidatePool *pool, const Evidence *evidence, Point point, size_t limit,
                      Error *error);
bool candidates_add_near(CandidatePool *pool, const Evidence *evidence, Point centre, size_t limit,
                         Rng *rng, Error *error);
bool candidates_add_random(CandidatePool *pool, const Evidence *evidence, size_t limit, Rng *rng,
                           Error *error);

static inline const Lanes *candidates_block(const CandidatePool *pool, size_t block) {
    return pool->blocks + block * pool->features->count;
}
