// All combinations of a spec's parameter values, valid or not. They are never listed. Instead each
// has a number, its Point, in which the last parameter varies fastest.
#pragma once

#include "core/spec/variables.h"

typedef uint64_t Point;
#define NO_POINT UINT64_MAX

// Borrows the spec and the shape, and needs no freeing.
typedef struct {
    const Spec *spec;
    Variables variables;
    unsigned known; // NEEDS_ flags. A constraint that needs anything else counts as true
    uint64_t combinations;
} Space;

// `shape` and `device` may be NULL.
Space space_make(const Spec *spec, const json_t *shape, const Device *device);

// A point's digits are, for each parameter, the index of its value in the parameter's list.
void space_split(const Spec *spec, Point point, size_t *digits);
Point space_join(const Spec *spec, const size_t *digits);
json_t *space_config(const Spec *spec, Point point);
Point space_point(const Spec *spec, const json_t *config); // NO_POINT if it is no combination
// The same for a configuration from another version of the spec. The two must share a parameter. A
// missing parameter takes its only value, or else its value in `standard`, which may be NULL.
Point space_import(const Spec *spec, const json_t *config, const json_t *standard);
