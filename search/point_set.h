#pragma once

#include "core/space/space.h"

// A zeroed PointSet is empty.
typedef struct {
    Point *slots; // each holds its point plus one, so that zero is free
    size_t capacity, count;
} PointSet;

bool point_set_has(const PointSet *set, Point point);
// Returns whether the point is new.
bool point_set_add(PointSet *set, Point point);
void point_set_free(PointSet *set);
