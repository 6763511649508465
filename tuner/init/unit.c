#include "tuner/init/unit.h"

enum { MOST_STEPS = 4 << 20, DEEPEST_RECURSION = 256 };

void unit_free(Unit *unit) {
    json_decref(unit->macro_numbers);
    json_decref(unit->remarks);
    arena_free(&unit->arena);
    *unit = (Unit){0};
}

const Global *unit_global(const Unit *unit, const char *name) {
    for (size_t i = unit->global_count; i--;)
        if (string_equal(unit->globals[i].name->text, name))
            return &unit->globals[i];
    return NULL;
}

bool unit_enter(Unit *unit) {
    if (unit_is_exhausted(unit) || unit->depth == DEEPEST_RECURSION)
        return false;
    unit->steps++;
    unit->depth++;
    return true;
}

void unit_leave(Unit *unit) {
    unit->depth--;
}

bool unit_is_exhausted(const Unit *unit) {
    return unit->steps >= MOST_STEPS;
}
