#include "tuner/init/read_unit.h"

#include "tuner/init/globals.h"
#include "tuner/init/preprocessor.h"

bool unit_read(Unit *unit, const SourceOptions *options, const json_t *assumed, Error *error) {
    *unit = (Unit){.options = options,
                   .assumed = assumed,
                   .macro_numbers = json_object(),
                   .remarks = json_array(),
                   .lost_files = json_object()};
    // Loops compute the ends of these, which C does not allow from NULL.
    unit->globals = arena_grow(&unit->arena, NULL, 0, sizeof *unit->globals);
    unit->skipped = arena_grow(&unit->arena, NULL, 0, sizeof *unit->skipped);
    unit->macro_uses = arena_grow(&unit->arena, NULL, 0, sizeof *unit->macro_uses);
    if (!preprocess(unit, error) || !tokens_pair(unit->tokens, error))
        return false;
    unit->steps = 0;
    read_globals(unit);
    return true;
}
