// Every configuration, in the order of the spec's values.
#include "search/strategy.h"

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Cursor *cursor = state;
    if (!space_next(evidence->space, cursor->position, point, error))
        return false;
    cursor->position = *point == NO_POINT ? NO_POINT : *point + 1;
    return true;
}

const Strategy exhaustive_strategy = {.state_size = sizeof(Cursor), .next = next};
