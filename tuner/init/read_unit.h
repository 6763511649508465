// From a source file to a Unit.
#pragma once

#include "tuner/init/unit.h"

// Free the unit whether or not this succeeds.
bool unit_read(Unit *unit, const SourceOptions *options, const json_t *assumed, Error *error);
