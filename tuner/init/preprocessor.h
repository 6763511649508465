#pragma once

#include "tuner/init/unit.h"

// Fills in the unit's tokens and macros, noting how the directives use each name.
bool preprocess(Unit *unit, Error *error);
