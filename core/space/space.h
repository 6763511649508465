// The configurations of a spec that meet its constraints. It is never listed: a configuration is a
// Point, its number among all combinations of values, with the last parameter varying fastest.
#pragma once

#include "core/spec/variables.h"

typedef uint64_t Point;
#define NO_POINT UINT64_MAX

// Borrows the spec and the shape, and needs no freeing.
typedef struct {
    const Spec *spec;
    Variables variables;
    unsigned known; // NEEDS_ flags; a constraint that needs more is taken to hold
    uint64_t combinations;
} Space;

// `shape` and `device` may be NULL.
Space space_make(const Spec *spec, const json_t *shape, const Device *device);

// These fail if a constraint cannot be evaluated, naming it and the configuration.

// Sets `broken` to the first constraint that the point breaks, or to NULL.
bool space_test(const Space *space, Point point, const Formula **broken, Error *error);
// The first valid point from `start` on, or NO_POINT. It also fails after some seconds of finding
// none.
bool space_next(const Space *space, Point start, Point *point, Error *error);
// A pseudo-random valid point, decided by the seed and the index; NO_POINT if this attempt's work
// ran out. Uniform where valid points are common, but not where they are rare.
bool space_draw(const Space *space, uint64_t seed, uint64_t index, Point *point, Error *error);
// `standard` is a configuration that is likely to be valid, or NULL.
bool space_is_empty(const Space *space, const json_t *standard, bool *empty, Error *error);
// For an empty space: sets ERROR_FAILED, naming the constraint that emptied it.
void space_explain_empty(const Space *space, Error *error);

// The point with each inactive conditional parameter at its inactive value.
Point space_settle(const Space *space, Point point);
// A copy of the configuration without its inactive conditional parameters.
json_t *space_active_settings(const Space *space, const json_t *config);
// The variant's default, settled; NULL if it has none. It need not be valid here.
json_t *space_default(const Space *space, const Variant *variant);

// How many of the spec's listed points come before `start`.
size_t space_listed_position(const Spec *spec, Point start);

// A point's digits are the positions of its values, one for each parameter.
void space_split(const Spec *spec, Point point, size_t *digits);
Point space_join(const Spec *spec, const size_t *digits);
json_t *space_config(const Spec *spec, Point point);
Point space_point(const Spec *spec, const json_t *config); // NO_POINT if it is no combination
// The same for a configuration from another version of the spec, which must share a parameter with
// this one. What it lacks is taken from `standard`, which may be NULL, or must have only one value.
Point space_import(const Spec *spec, const json_t *config, const json_t *standard);
