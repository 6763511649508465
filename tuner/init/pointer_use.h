// What a function does with what a pointer points to, in every branch of every #if.
#pragma once

#include "tuner/init/unit.h"

typedef struct {
    bool is_read, is_written;
    bool escapes;        // anything may happen to it
    bool is_elementwise; // each index is one name
} PointerUse;

PointerUse pointer_use(const Unit *unit, const Global *function, const char *name, bool is_field);
