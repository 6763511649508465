// Every configuration, in the order of the spec's values.
#include "search/strategy.h"

static bool next(Cursor *cursor, Point *point, Error *error) {
    if (!space_next(cursor->space, cursor->position, point, error))
        return false;
    cursor->position = *point == NO_POINT ? NO_POINT : *point + 1;
    return true;
}

const Strategy exhaustive_strategy = {"exhaustive", next};
