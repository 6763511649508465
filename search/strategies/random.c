// A uniform sample without replacement. The order is a seeded permutation of all combinations,
// computed one step at a time, so it needs no list; and since it does not depend on the shape, the
// shapes of a campaign ask for the same binaries at about the same time.
#include <stdlib.h>

#include "search/strategy.h"

enum {
    ROUNDS = 8,
    MOST_REJECTIONS = 20000,
    MOST_DRAWS = 8,
    MOST_LOCAL_WALKS = 200,
    LOCAL_WALK_STEPS = 200
};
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

// Changes one or two parameters at a time, keeping each change that leaves the point valid.
static bool local_walk(const Space *space, uint64_t seed, Point *point, Error *error) {
    const Spec *spec = space->spec;
    for (uint64_t step = 0, rolls = 0; step < LOCAL_WALK_STEPS; step++) {
        size_t digits[MOST_PARAMETERS];
        space_split(spec, *point, digits);
        for (uint64_t change = 0; change <= step % 2; change++) {
            size_t parameter = random_bits(seed, rolls++) % spec->parameter_count;
            digits[parameter] = random_bits(seed, rolls++) % spec->parameters[parameter].count;
        }
        const Formula *broken;
        Point changed = space_settle(space, space_join(spec, digits));
        if (!space_test(space, changed, &broken, error))
            return false;
        *point = broken ? *point : changed;
    }
    return true;
}

// If the walk gives up, local walks take over once the list is used up.
static void list_rest(Cursor *cursor, const Evidence *evidence) {
    Error ignored;
    cursor->rest = allocate(evidence->settings.size, sizeof *cursor->rest);
    for (Point point = 0; cursor->rest_count < evidence->settings.size &&
                          space_next(evidence->space, point, &point, &ignored) && point != NO_POINT;
         point++)
        if (!point_set_has(&evidence->seen, point))
            cursor->rest[cursor->rest_count++] = point;
}

static Point take_from_rest(Cursor *cursor, uint64_t seed) {
    size_t index = random_bits(seed, cursor->draws++) % cursor->rest_count;
    Point point = cursor->rest[index];
    cursor->rest[index] = cursor->rest[--cursor->rest_count];
    return point;
}

// In a huge space with few valid points, random draws find none. A walk that prunes by the
// constraints may find one. Otherwise, look near the known ones. Both methods slow down as the
// space is used up, so the rest of a small space is listed.
static bool draw(Cursor *cursor, const Evidence *evidence, Point *point, Error *error) {
    uint64_t seed = evidence->settings.seed, size = evidence->settings.size;
    int repeats = 0;
    for (int i = 0; i < MOST_DRAWS && !cursor->local_walks && !cursor->rest; i++) {
        if (!space_draw(evidence->space, seed, cursor->draws++, point, error))
            return false;
        if (*point != NO_POINT && !point_set_has(&evidence->seen, *point))
            return true;
        repeats += *point != NO_POINT;
    }
    if (repeats == MOST_DRAWS && size && size <= MOST_LISTED)
        list_rest(cursor, evidence);
    if (cursor->rest_count) {
        *point = take_from_rest(cursor, seed);
        return true;
    }
    size_t results = evidence->own.count, known = results + evidence->pending_count;
    for (int i = 0; i < MOST_LOCAL_WALKS && known; i++) {
        uint64_t stream = random_bits(seed, cursor->local_walks++), from = stream % known;
        *point =
            from < results ? evidence->own.items[from].point : evidence->pending[from - results];
        if (!local_walk(evidence->space, stream, point, error))
            return false;
        if (!point_set_has(&evidence->seen, *point))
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

static void release(void *state) {
    Cursor *cursor = state;
    free(cursor->rest);
}

const Strategy random_strategy = {.state_size = sizeof(Cursor), .next = next, .release = release};
