// A depth-first search of a space. A walk assigns the parameters one at a time. A constraint is
// due, and is tested, as soon as all the parameters that it reads have values. So one false
// constraint discards a whole subtree.
#pragma once

#include "core/space/combinations.h"

typedef struct {
    const Space *space;
    size_t constraint_count; // only this many of the spec's are tested
    Variables variables;
    size_t digits[MOST_PARAMETERS];
    uint64_t steps_left;
    uint64_t allowance; // steps left for expressions; the walk ends at 0
    Error *error;
} Walk;

// WALK_DOUBT means that a constraint could not be evaluated, as in a division by zero. That is no
// error if an earlier constraint rules the configuration out, but that one may only be due deeper
// in the walk. So in such a subtree, whole configurations are tested again in the spec's order.
typedef enum { WALK_HOLDS, WALK_DOUBT, WALK_BREAKS } WalkVerdict;

Walk walk_start(const Space *space, uint64_t most_steps, Error *error);
// Tests one expression. Gives WALK_BREAKS if the walk's allowance runs out.
WalkVerdict walk_test(Walk *walk, const Expr *constraint, const Variables *variables);
// Tests the constraints that become due once `assigned` parameters have values. If one is false,
// the parameters that it reads are added to `blamed`, which may be NULL.
WalkVerdict walk_test_due(Walk *walk, size_t assigned, uint64_t *blamed);
bool walk_test_whole(Walk *walk, const Formula **broken);
// Moves to the first valid point at or after `start`. `found` is false if there is none, or if the
// steps ran out.
bool walk_to_first(Walk *walk, Point start, bool *found);
// The same for any valid point. Each parameter's values are tried from a random one onwards.
bool walk_to_any(Walk *walk, uint64_t seed, bool *found);

static inline void walk_assign(Walk *walk, size_t parameter, size_t digit) {
    walk->digits[parameter] = digit;
    walk->variables.slots[parameter] = walk->space->spec->parameters[parameter].values[digit];
}

// How many parameters must be assigned before all of these have values. `parameters` has a bit for
// each.
static inline size_t walk_due(uint64_t parameters) {
    return parameters ? 64 - (size_t)__builtin_clzll(parameters) : 0;
}

static inline bool space_applies(const Space *space, const Formula *constraint) {
    return !(constraint->tree->needs & ~space->known);
}
