// A uniform sample without replacement. The order is a seeded permutation of all combinations,
// computed one step at a time, so it needs no list; and since it does not depend on the shape, the
// shapes of a campaign ask for the same binaries at about the same time.
#include "search/strategy.h"

enum { ROUNDS = 8, MOST_REJECTIONS = 20000, MOST_DRAWS = 16 };
static const uint64_t MOST_SCANNED = 1 << 24;

// A Feistel network permutes the numbers of an even count of bits. Applying it until the result is
// in range again permutes a smaller range.
static uint64_t permute(uint64_t index, uint64_t count, uint64_t seed) {
    int half = 2;
    while (half < 32 && count >> 2 * half)
        half++;
    uint64_t mask = (UINT64_C(1) << half) - 1;
    do {
        uint64_t left = index >> half, right = index & mask;
        for (uint64_t round = 0; round < ROUNDS; round++) {
            uint64_t mixed = left ^ (random_bits(seed, right * ROUNDS + round) & mask);
            left = right;
            right = mixed;
        }
        index = left << half | right;
    } while (index >= count);
    return index;
}

// In a vast space with few valid points, no valid one would come up by chance.
static bool draw(Cursor *cursor, const Evidence *evidence, Point *point, Error *error) {
    for (int i = 0; i < MOST_DRAWS; i++) {
        if (!space_draw(evidence->space, evidence->settings.seed, cursor->draws++, point, error))
            return false;
        if (*point != NO_POINT && !point_set_has(&evidence->seen, *point))
            return true;
    }
    *point = NO_POINT;
    return true;
}

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Cursor *cursor = state;
    const Space *space = evidence->space;
    for (size_t rejected = 0; cursor->position < space->combinations; rejected++) {
        if (cursor->draws || (rejected == MOST_REJECTIONS && space->combinations > MOST_SCANNED))
            return draw(cursor, evidence, point, error);
        const Formula *broken;
        *point = permute(cursor->position++, space->combinations, evidence->settings.seed);
        if (!space_test(space, *point, &broken, error))
            return false;
        if (!broken)
            return true;
    }
    *point = NO_POINT;
    return true;
}

const Strategy random_strategy = {"random", .state_size = sizeof(Cursor), .next = next};
