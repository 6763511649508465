// Shared by the files that search a space depth first. A walk gives the parameters values one by
// one, and tests each constraint as soon as all that it reads has a value, so that one false
// constraint discards a whole subtree.
#pragma once

#include "core/space/combinations.h"

typedef struct {
    const Space *space;
    size_t constraint_count; // the first few of the spec's
    Variables variables;
    size_t digits[MOST_PARAMETERS];
    uint64_t steps_left;
    uint64_t allowance; // for its expressions; when that runs out, so do the steps
    Error *error;
} Walk;

// A constraint that cannot be evaluated is no fault if an earlier one, which may fall due deeper in
// the walk, rules the configuration out. So below a doubt, whole configurations are tested again.
typedef enum { WALK_HOLDS, WALK_DOUBT, WALK_BREAKS } WalkVerdict;

Walk walk_start(const Space *space, uint64_t most_steps, Error *error);
// Tests one expression within the walk's allowance, and breaks once that is spent.
WalkVerdict walk_test(Walk *walk, const Expr *constraint, const Variables *variables);
// Tests the constraints that fall due once `assigned` parameters have values. If one breaks, the
// parameters that it reads are added to `blamed`, which may be NULL.
WalkVerdict walk_test_due(Walk *walk, size_t assigned, uint64_t *blamed);
bool walk_test_whole(Walk *walk, const Formula **broken);
// Sets `found` if the walk now stands on a valid point, the first from `start` on. It may be false
// because no steps are left.
bool walk_to_first(Walk *walk, Point start, bool *found);
// The same for any valid point, trying each parameter's values from a random one on.
bool walk_to_any(Walk *walk, uint64_t seed, bool *found);

static inline void walk_assign(Walk *walk, size_t parameter, size_t digit) {
    walk->digits[parameter] = digit;
    walk->variables.slots[parameter] = walk->space->spec->parameters[parameter].values[digit];
}

// How many parameters must have values before one of these, a bit each, is the last to get one.
static inline size_t walk_due(uint64_t parameters) {
    return parameters ? 64 - (size_t)__builtin_clzll(parameters) : 0;
}

static inline bool space_applies(const Space *space, const Formula *constraint) {
    return !(constraint->tree->needs & ~space->known);
}
