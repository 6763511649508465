// What the attributes of a struct say about its layout in memory.
#pragma once

#include "tuner/init/unit.h"

typedef struct {
    size_t alignment;  // 0 if none is asked for
    bool is_irregular; // a union, derived or packed: its layout is not that of its fields
} StructLayout;

StructLayout struct_layout(Unit *unit, const CStruct *record);
