#include "core/space/count.h"

#include <math.h>
#include <stdlib.h>

#include "core/space/summary.h"
#include "core/space/walk.h"

enum { MEMO_SLOTS = 1 << 16, STEPS_A_STEP_OF_ESTIMATING = 20, ALLOWED_TO_ESTIMATE = 100000000 };

typedef struct {
    uint64_t key, count;
} Memo;

// With several shapes, the walk tests only the constraints that do not read the shape. The others
// are tested together, once all of their parameters have values.
typedef struct {
    const Space *spaces;
    size_t shape_count, shapes_due;
    Walk walk;
    uint64_t constrained; // the parameters that any constraint reads
    Summary summaries[MOST_PARAMETERS];
    Memo *memo;
} Counter;

static bool is_deferred(const Counter *counter, const Expr *constraint) {
    return counter->shape_count > 1 && constraint->needs & NEEDS_SHAPE;
}

static void summarise_constraints(Counter *counter, const Spec *spec) {
    uint64_t deferred = 0;
    for (size_t i = 0; i < spec->constraint_count; i++)
        if (space_applies(counter->spaces, &spec->constraints[i]) &&
            is_deferred(counter, spec->constraints[i].tree))
            deferred |= spec->constraints[i].tree->parameters;
    counter->shapes_due = counter->shape_count > 1 ? walk_due(deferred) : SIZE_MAX;
    for (size_t i = 0; i < spec->constraint_count; i++) {
        const Expr *tree = spec->constraints[i].tree;
        if (!space_applies(counter->spaces, &spec->constraints[i]))
            continue;
        counter->constrained |= tree->parameters;
        size_t due = walk_due(is_deferred(counter, tree) ? deferred : tree->parameters);
        for (size_t depth = 0; depth < due; depth++)
            summary_add(&counter->summaries[depth], tree, depth, counter->walk.space->known);
    }
}

static WalkVerdict test_shape(Counter *counter, const Space *space) {
    Variables variables = space->variables;
    memcpy(variables.slots, counter->walk.variables.slots, MOST_PARAMETERS * sizeof(Value));
    for (size_t i = 0; i < space->spec->constraint_count; i++) {
        const Formula *constraint = &space->spec->constraints[i];
        if (!(constraint->tree->needs & NEEDS_SHAPE) || !space_applies(space, constraint))
            continue;
        WalkVerdict verdict = walk_test(&counter->walk, constraint->tree, &variables);
        if (verdict != WALK_HOLDS)
            return verdict;
    }
    return WALK_HOLDS;
}

static WalkVerdict test_due(Counter *counter, size_t depth) {
    WalkVerdict common = walk_test_due(&counter->walk, depth, NULL), best = WALK_BREAKS;
    if (common == WALK_BREAKS || depth != counter->shapes_due)
        return common;
    for (size_t i = 0; i < counter->shape_count && best != WALK_HOLDS && counter->walk.allowance;
         i++) {
        WalkVerdict own = test_shape(counter, &counter->spaces[i]);
        best = own < best ? own : best;
    }
    counter->walk.steps_left = counter->walk.allowance ? counter->walk.steps_left : 0;
    return best > common ? best : common;
}

static bool count_leaf(Counter *counter, bool doubtful, uint64_t *count) {
    *count = !doubtful;
    for (size_t i = 0; i < counter->shape_count && !*count; i++) {
        const Formula *broken;
        if (!space_test(&counter->spaces[i],
                        space_join(counter->spaces->spec, counter->walk.digits), &broken,
                        counter->walk.error))
            return false;
        *count = !broken;
    }
    return true;
}

static bool count_below(Counter *counter, size_t depth, bool doubtful, uint64_t *count) {
    Walk *walk = &counter->walk;
    const Spec *spec = walk->space->spec;
    WalkVerdict verdict = test_due(counter, depth);
    *count = 0;
    if (verdict == WALK_BREAKS)
        return true;
    doubtful |= verdict == WALK_DOUBT;
    if (depth == spec->parameter_count)
        return count_leaf(counter, doubtful, count);
    uint64_t key = doubtful ? 0
                            : summary_key(&counter->summaries[depth], &walk->variables, depth,
                                          &walk->allowance);
    Memo *memo = key ? &counter->memo[key % MEMO_SLOTS] : NULL;
    if (memo && memo->key == key) {
        *count = memo->count;
        return true;
    }
    // A parameter that no constraint reads only multiplies the count, so only one of its values is
    // tried.
    size_t values = spec->parameters[depth].count;
    size_t tried = counter->constrained >> depth & 1 ? values : 1;
    for (size_t digit = 0; digit < tried && walk->steps_left; digit++) {
        uint64_t below;
        walk->steps_left--;
        walk_assign(walk, depth, digit);
        if (!count_below(counter, depth + 1, doubtful, &below))
            return false;
        *count += below;
    }
    *count *= tried == values ? 1 : values;
    if (memo)
        *memo = (Memo){key, *count};
    return true;
}

// Knuth's estimate of a tree's leaves: follow one random path down, and multiply the numbers of
// valid branches at each level.
static double descend_once(Counter *counter, uint64_t seed, uint64_t *steps) {
    const Spec *spec = counter->spaces->spec;
    double leaves = 1;
    for (size_t depth = 0; depth < spec->parameter_count && leaves > 0; depth++) {
        size_t holding = 0, chosen = 0;
        for (size_t digit = 0; digit < spec->parameters[depth].count && counter->walk.allowance;
             digit++, ++*steps) {
            walk_assign(&counter->walk, depth, digit);
            if (test_due(counter, depth + 1) == WALK_HOLDS &&
                random_bits(seed, *steps) % ++holding == 0)
                chosen = digit;
        }
        walk_assign(&counter->walk, depth, chosen);
        leaves *= (double)holding;
    }
    return leaves;
}

// Averages such estimates. One that ran out of steps is not counted.
static bool estimate(Counter *counter, uint64_t most_steps, SpaceSize *size) {
    double sum = 0;
    uint64_t descents = 0;
    counter->walk.allowance = ALLOWED_TO_ESTIMATE;
    for (uint64_t steps = 0; steps <= most_steps; descents++) {
        double leaves = descend_once(counter, descents, &steps);
        if (!counter->walk.allowance)
            break;
        sum += leaves;
    }
    if (!descents)
        return fail(
            counter->walk.error, ERROR_INPUT,
            "%s: the constraints take more than %d steps to try each parameter's values once",
            counter->spaces->spec->path, ALLOWED_TO_ESTIMATE);
    *size = (SpaceSize){(uint64_t)fmin(round(sum / (double)descents), 0x1p63 - 1024), false};
    return true;
}

bool space_count(const Space *spaces, size_t shape_count, uint64_t most_steps, SpaceSize *size,
                 Error *error) {
    *size = (SpaceSize){spaces->spec->listed_count, true};
    if (spaces->spec->listed)
        return true;
    Space common = *spaces;
    if (shape_count > 1)
        common.known &= ~(unsigned)NEEDS_SHAPE;
    AUTO_FREE Memo *memo = allocate(MEMO_SLOTS, sizeof *memo);
    Counter counter = {spaces, shape_count, .walk = walk_start(&common, most_steps, error),
                       .memo = memo};
    summarise_constraints(&counter, spaces->spec);
    bool evaluated = count_below(&counter, 0, false, &size->count);
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        free(counter.summaries[i].parts);
    if (evaluated && !counter.walk.steps_left)
        return estimate(&counter, most_steps / STEPS_A_STEP_OF_ESTIMATING, size);
    return evaluated;
}
