#include "core/space/walk.h"

// These limit the steps of evaluating expressions. With ordinary constraints, a walk runs out of
// its own steps first.
enum { ALLOWED_A_CONFIGURATION = 10000000, ALLOWED_A_STEP = 200, MOST_ALLOWED = 300000000 };
enum { CONSTRAINTS_PASSED_A_STEP = 8 };

Walk walk_start(const Space *space, uint64_t most_steps, Error *error) {
    uint64_t allowance = most_steps < MOST_ALLOWED / ALLOWED_A_STEP
                             ? ALLOWED_A_CONFIGURATION + most_steps * ALLOWED_A_STEP
                             : MOST_ALLOWED;
    return (Walk){space,
                  space->spec->constraint_count,
                  space->variables,
                  .steps_left = most_steps,
                  .allowance = allowance,
                  .error = error};
}

WalkVerdict walk_test(Walk *walk, const Expr *constraint, const Variables *variables) {
    AUTO_ARENA Arena arena = {0};
    Value holds;
    Error ignored;
    if (expr_evaluate_within(constraint, variables->slots, &arena, &walk->allowance, &holds,
                             &ignored))
        return value_truth(holds) ? WALK_HOLDS : WALK_BREAKS;
    if (walk->allowance)
        return WALK_DOUBT;
    walk->steps_left = 0;
    return WALK_BREAKS;
}

WalkVerdict walk_test_due(Walk *walk, size_t assigned, uint64_t *blamed) {
    uint64_t passing = walk->constraint_count / CONSTRAINTS_PASSED_A_STEP;
    walk->allowance -= passing < walk->allowance ? passing : 0;
    for (size_t i = 0; i < walk->constraint_count; i++) {
        const Formula *constraint = &walk->space->spec->constraints[i];
        uint64_t reads = constraint->tree->parameters;
        if (walk_due(reads) != assigned || !space_applies(walk->space, constraint))
            continue;
        WalkVerdict verdict = walk_test(walk, constraint->tree, &walk->variables);
        if (verdict == WALK_BREAKS && blamed)
            *blamed |= reads;
        if (verdict != WALK_HOLDS)
            return verdict;
    }
    return WALK_HOLDS;
}

bool walk_test_whole(Walk *walk, const Formula **broken) {
    const Spec *spec = walk->space->spec;
    uint64_t allowance = ALLOWED_A_CONFIGURATION;
    *broken = NULL;
    for (size_t i = 0; i < walk->constraint_count && !*broken; i++) {
        AUTO_ARENA Arena arena = {0};
        Value holds = value_bool(true);
        if (space_applies(walk->space, &spec->constraints[i]) &&
            !formula_evaluate_within(&spec->constraints[i], &walk->variables, &arena, &allowance,
                                     &holds, walk->error)) {
            json_auto_t *config = space_config(spec, space_join(spec, walk->digits));
            AUTO_FREE char *text = settings_to_text(config);
            return fail(walk->error, ERROR_INPUT, "%s, with %s", walk->error->message, text);
        }
        *broken = value_truth(holds) ? NULL : &spec->constraints[i];
    }
    return true;
}

typedef struct {
    Walk *walk;
    const uint64_t *seed; // NULL to visit points in rising order
    bool found;
} Descent;

// `start` holds the lowest digits to try, and is NULL once the walk has moved past them. `blamed`
// gets a bit for each parameter that helped to rule out this subtree. If the current parameter is
// not among them, its other values would fail too, and are skipped.
static bool descend(Descent *descent, size_t depth, const size_t *start, bool doubtful,
                    uint64_t *blamed) {
    Walk *walk = descent->walk;
    const Spec *spec = walk->space->spec;
    WalkVerdict verdict = walk_test_due(walk, depth, blamed);
    if (verdict == WALK_BREAKS)
        return true;
    doubtful |= verdict == WALK_DOUBT;
    if (depth == spec->parameter_count) {
        const Formula *broken = NULL;
        if (doubtful && !walk_test_whole(walk, &broken))
            return false;
        descent->found = !broken;
        *blamed |= broken ? broken->tree->parameters : 0;
        return true;
    }
    size_t values = spec->parameters[depth].count;
    size_t offset = descent->seed ? random_bits(*descent->seed, walk->steps_left) % values : 0;
    for (size_t i = start ? start[depth] : 0; i < values && walk->steps_left; i++, start = NULL) {
        uint64_t below = start ? UINT64_MAX : 0; // earlier points were not tried
        walk->steps_left--;
        walk_assign(walk, depth, (offset + i) % values);
        if (!descend(descent, depth + 1, start, doubtful, &below))
            return false;
        *blamed |= below;
        if (descent->found || !(below >> depth & 1))
            break;
    }
    return true;
}

bool walk_to_first(Walk *walk, Point start, bool *found) {
    Descent descent = {.walk = walk};
    size_t digits[MOST_PARAMETERS] = {0};
    uint64_t blamed = 0;
    space_split(walk->space->spec, start, digits);
    bool evaluated = start >= walk->space->combinations ||
                     descend(&descent, 0, start ? digits : NULL, false, &blamed);
    *found = descent.found;
    return evaluated;
}

bool walk_to_any(Walk *walk, uint64_t seed, bool *found) {
    Descent descent = {walk, .seed = &seed};
    uint64_t blamed = 0;
    bool evaluated = descend(&descent, 0, NULL, false, &blamed);
    *found = descent.found;
    return evaluated;
}
