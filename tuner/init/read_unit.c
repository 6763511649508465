#include "tuner/init/read_unit.h"

#include "tuner/init/globals.h"
#include "tuner/init/preprocessor.h"

bool unit_read(Unit *unit, const SourceOptions *options, const json_t *assumed, Error *error) {
    *unit = (Unit){.options = options,
                   .assumed = assumed,
                   .macro_numbers = json_object(),
                   .remarks = json_array(),
                   .lost_files = json_object()};
    if (!preprocess(unit, error) || !tokens_pair(unit->tokens, error))
        return false;
    unit->steps = 0;
    read_globals(unit);
    return true;
}
