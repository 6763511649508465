// Finds the nearest of some points by L1 distance, with a grid that has a tree in each cell. A leaf
// lists every point that is nearest to some place in it; of equally near points, the first counts.
#pragma once

#include "core/spec/spec.h"
#include "export/templates/shared.h"

typedef struct {
    int at[MOST_SHAPE_KEYS];
} Position;

// Several groups may share one. The owner frees the arrays.
typedef struct {
    tiletune_axis *axes;
    tiletune_node *nodes;
    int *leaves;
    size_t axis_count, node_count, leaf_count;
} Forest;

// Indexes the positions that the group's `first` and `count` name, and sets its other fields.
void forest_add_group(Forest *forest, tiletune_group *group, const Position *positions,
                      size_t axes);
