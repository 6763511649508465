// A tree for finding the nearest of some points by the sum of their distances along each axis.
// Each leaf lists every point that is the first among the nearest to somewhere in its box, and
// every point that lies in it.
#pragma once

#include "core/spec.h"
#include "export/templates/shared.h"

typedef struct {
    int at[MOST_SHAPE_KEYS];
} Position;

// Several trees may share one. The owner frees both arrays.
typedef struct {
    tiletune_node *nodes;
    int *leaves;
    size_t node_count, leaf_count;
} Forest;

// Adds a tree over the positions from `first` on, and returns its root.
int forest_add_tree(Forest *forest, const Position *positions, int first, int count, size_t axes);
