#pragma once

#include "tuner/init/unit.h"

// Finds the functions, variables, constants and types that the unit's tokens declare.
void read_globals(Unit *unit);
