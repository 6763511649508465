// Where a campaign's shapes lie: which are near one another, and which to tune next. Shapes are
// numbered in the order in which they are added.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// In doublings of a size. Any other key that differs counts as two.
double shape_distance(const json_t *a, const json_t *b);

typedef struct ShapeMap ShapeMap;

// For up to `capacity` shapes, which have the keys of `like`. It is borrowed.
ShapeMap *shape_map_new(const json_t *like, size_t capacity);
void shape_map_free(ShapeMap *map); // accepts NULL
// `weight` scales the shape's claim to be taken early. One that `has_winner` is known, and waits
// until all the others are taken.
void shape_map_add(ShapeMap *map, const json_t *shape, double weight, bool has_winner);

// Takes the shape that is farthest from all those taken, so that the first few span the list and
// the later ones lie between them. SIZE_MAX if none is left.
size_t shape_map_take(ShapeMap *map);
void shape_map_put_back(ShapeMap *map, size_t shape); // it is taken next

typedef struct {
    size_t shape;
    double distance;
} NearShape;

// Lists up to `most` other shapes that are known or were taken, nearest first. Returns how many.
size_t shape_map_nearest(const ShapeMap *map, size_t shape, size_t most, NearShape *nearest);
