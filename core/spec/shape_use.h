// What a spec says of how a program uses each shape. The reader has evaluated both formulas on the
// spec's own shapes.
#pragma once

#include "core/spec/spec.h"

// 1 if the spec does not say, or if its formula fails on this shape.
double shape_calls(const Spec *spec, const json_t *shape);
// Shapes with equal keys get one configuration. NULL if the shape shares with no other, since the
// spec has no "tuning_key" or its formula fails here.
json_t *shape_tuning_key(const Spec *spec, const json_t *shape);
// The spec's other shapes that have this one's tuning key.
json_t *shapes_sharing_key(const Spec *spec, const json_t *shape);
