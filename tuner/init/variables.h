// Where a function's variable or parameter got the value that it has at some place.
#pragma once

#include "tuner/init/unit.h"

enum { NO_AXIS = -1 };

// A function, with one call of it.
typedef struct Frame {
    const Global *function;
    const struct Frame *caller;                  // NULL if nothing calls it
    const Token *arguments, *template_arguments; // the call's "(" and "<"
    bool is_inlined;
} Frame;

typedef struct {
    CType type;
    const Token *origin;    // its name in the declaration, or in the last assignment
    const Token *from, *to; // the value; `from` is NULL if there is none to see
    const Frame *frame;     // in which to read the value
    bool is_parameter;
    bool is_member;  // the value is that of the axis alone, as in grid.x = n
    bool may_change; // a branch, a loop or a call may give it another
} Variable;

// `use` is a token of the frame's function. With an axis, assignments to that member count.
bool variable_find(Unit *unit, const Frame *frame, const Token *use, int axis, Variable *variable);
