// Keeps made-up shapes from laying results over other elements, as a pitch below its row's length
// would. No kernel is right on such a shape, and its threads would seem to race.
#pragma once

#include "core/plan/recipe.h"

// False if `other` has a layout that cannot be planned, or an overlap that `tuned` does not have.
bool shape_keeps_results_apart(const Project *project, const json_t *config, const json_t *tuned,
                               const json_t *other);
