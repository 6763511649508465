// A tree of C as an expression of a spec.
#pragma once

#include "tuner/init/syntax.h"

// An integer if the tree is constant, and else a string. NULL if a spec cannot say it.
json_t *formula_of(Unit *unit, const Syntax *syntax);
// The tree with each usual spelling of a division that rounds up as a call of ceil_div.
const Syntax *with_ceil_div(Unit *unit, const Syntax *syntax);
