// The valid configurations of a spec: the combinations that meet its constraints.
#pragma once

#include "core/space/combinations.h"

// These fail if a constraint cannot be evaluated. The error names it and the configuration.

// Sets `broken` to the first constraint that the point breaks, or to NULL.
bool space_test(const Space *space, Point point, const Formula **broken, Error *error);
// The first valid point at or after `start`, or NO_POINT. Fails if it finds none within a limit on
// its work, which takes some seconds.
bool space_next(const Space *space, Point start, Point *point, Error *error);
// A pseudo-random valid point, which depends only on the seed and the index. NO_POINT if this
// attempt ran out of steps. The choice is uniform if valid points are common, but not if they are
// rare.
bool space_draw(const Space *space, uint64_t seed, uint64_t index, Point *point, Error *error);
// `standard` is a configuration that is likely to be valid, or NULL.
bool space_is_empty(const Space *space, const json_t *standard, bool *empty, Error *error);
// For an empty space: sets ERROR_FAILED, naming the constraint that emptied it.
void space_explain_empty(const Space *space, Error *error);

// The point with each inactive conditional parameter at its inactive value.
Point space_settle(const Space *space, Point point);
// A copy of the configuration without its inactive conditional parameters.
json_t *space_active_settings(const Space *space, const json_t *config);
// The variant's default after space_settle, or NULL if it has none. It may break a constraint.
json_t *space_default(const Space *space, const Variant *variant);

// How many of the spec's listed points come before `start`.
size_t space_listed_position(const Spec *spec, Point start);
