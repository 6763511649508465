#include "tuner/init/unit.h"

#include "tuner/init/globals.h"
#include "tuner/init/preprocessor.h"

enum { MOST_STEPS = 4 << 20, DEEPEST_RECURSION = 256 };

bool unit_read(Unit *unit, const SourceOptions *options, const json_t *assumed, Error *error) {
    *unit = (Unit){.options = options,
                   .assumed = assumed,
                   .macro_numbers = json_object(),
                   .remarks = json_array()};
    if (!preprocess(unit, error) || !tokens_pair(unit->tokens, error))
        return false;
    unit->steps = 0;
    read_globals(unit);
    return true;
}

void unit_free(Unit *unit) {
    json_decref(unit->macro_numbers);
    json_decref(unit->remarks);
    arena_free(&unit->arena);
    *unit = (Unit){0};
}

void unit_remark(Unit *unit, const char *format, ...) {
    AUTO_TEXT Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    json_array_intern(unit->remarks, json_printable(text_string(&text)));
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
