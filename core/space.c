#include "core/space.h"

Space space_make(const Spec *spec, const json_t *shape, const Device *device) {
    Space space = {.spec = spec,
                   .variables = variables_make(spec, NULL, shape, device),
                   .known = (shape ? NEEDS_SHAPE : 0) | (device ? NEEDS_DEVICE : 0),
                   .combinations = 1};
    for (size_t i = 0; i < spec->parameter_count; i++)
        space.combinations *= spec->parameters[i].count;
    return space;
}

void space_split(const Spec *spec, Point point, size_t *digits) {
    for (size_t i = spec->parameter_count; i-- > 0; point /= spec->parameters[i].count)
        digits[i] = point % spec->parameters[i].count;
}

Point space_join(const Spec *spec, const size_t *digits) {
    Point point = 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        point = point * spec->parameters[i].count + digits[i];
    return point;
}

json_t *space_config(const Spec *spec, Point point) {
    size_t digits[MOST_PARAMETERS] = {0};
    space_split(spec, point, digits);
    json_t *config = json_object();
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set_new(config, spec->parameters[i].name,
                            value_to_json(spec->parameters[i].values[digits[i]]));
    return config;
}

Point space_point(const Spec *spec, const json_t *config) {
    size_t digits[MOST_PARAMETERS] = {0};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        Value value;
        if (!value_from_json(json_object_get(config, spec->parameters[i].name), &value))
            return NO_POINT;
        ptrdiff_t index = parameter_find(&spec->parameters[i], value);
        if (index < 0)
            return NO_POINT;
        digits[i] = (size_t)index;
    }
    return space_join(spec, digits);
}

static bool applies(const Space *space, const Formula *constraint) {
    return !(constraint->tree->needs & ~space->known);
}

// A walk gives the parameters values one by one, and tests each constraint as soon as all that it
// reads has a value, so that one false constraint discards a whole subtree.
typedef struct {
    const Space *space;
    size_t constraint_count; // the first few of the spec's
    Variables variables;
    size_t digits[MOST_PARAMETERS];
    // A constraint could not be evaluated. That is no fault if an earlier one, which may be tested
    // deeper in the walk, rules the configuration out; so whole configurations are tested again.
    bool doubtful;
    Error *error;
} Walk;

static Walk walk_start(const Space *space, Error *error) {
    return (Walk){space, space->spec->constraint_count, space->variables, .error = error};
}

static void assign(Walk *walk, size_t parameter, size_t digit) {
    walk->digits[parameter] = digit;
    walk->variables.slots[parameter] = walk->space->spec->parameters[parameter].values[digit];
}

static bool test_whole(Walk *walk, const Formula **broken) {
    const Spec *spec = walk->space->spec;
    *broken = NULL;
    for (size_t i = 0; i < walk->constraint_count && !*broken; i++) {
        bool holds = true;
        if (applies(walk->space, &spec->constraints[i]) &&
            !formula_truth(&spec->constraints[i], &walk->variables, &holds, walk->error)) {
            json_auto_t *config = space_config(spec, space_join(spec, walk->digits));
            AUTO_FREE char *text = settings_to_text(config);
            return fail(walk->error, ERROR_INPUT, "%s, with %s", walk->error->message, text);
        }
        *broken = holds ? NULL : &spec->constraints[i];
    }
    return true;
}

// Tests the constraints whose last parameter is the last of the `assigned` ones.
static bool may_hold(Walk *walk, size_t assigned) {
    for (size_t i = 0; i < walk->constraint_count; i++) {
        const Formula *constraint = &walk->space->spec->constraints[i];
        uint64_t reads = constraint->tree->parameters;
        size_t due = reads ? 64 - (size_t)__builtin_clzll(reads) : 0;
        if (due != assigned || !applies(walk->space, constraint))
            continue;
        bool holds;
        Error ignored;
        if (!formula_truth(constraint, &walk->variables, &holds, &ignored)) {
            walk->doubtful = true;
            return true;
        }
        if (!holds)
            return false;
    }
    return true;
}

static bool accept_leaf(Walk *walk, bool *valid) {
    const Formula *broken = NULL;
    bool evaluated = !walk->doubtful || test_whole(walk, &broken);
    *valid = evaluated && !broken;
    return evaluated;
}

static Point next_listed(const Spec *spec, Point start) {
    size_t low = 0, high = spec->listed_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spec->listed[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < spec->listed_count ? spec->listed[low] : NO_POINT;
}

bool space_test(const Space *space, Point point, const Formula **broken, Error *error) {
    static const Formula unlisted = {.text = "it was recorded", .place = "the recording"};
    if (space->spec->listed) {
        *broken = next_listed(space->spec, point) == point ? NULL : &unlisted;
        return true;
    }
    Walk walk = walk_start(space, error);
    space_split(space->spec, point, walk.digits);
    for (size_t i = 0; i < space->spec->parameter_count; i++)
        assign(&walk, i, walk.digits[i]);
    return test_whole(&walk, broken);
}

// `start` holds the lowest digits to try, or is NULL once the walk has moved past them.
static bool find_first(Walk *walk, size_t depth, const size_t *start, bool *found) {
    const Spec *spec = walk->space->spec;
    if (!may_hold(walk, depth))
        return true;
    if (depth == spec->parameter_count)
        return accept_leaf(walk, found);
    for (size_t digit = start ? start[depth] : 0; digit < spec->parameters[depth].count && !*found;
         digit++, start = NULL) {
        assign(walk, depth, digit);
        if (!find_first(walk, depth + 1, start, found))
            return false;
    }
    return true;
}

bool space_next(const Space *space, Point start, Point *point, Error *error) {
    if (space->spec->listed) {
        *point = next_listed(space->spec, start);
        return true;
    }
    Walk walk = walk_start(space, error);
    size_t digits[MOST_PARAMETERS] = {0};
    bool found = false;
    space_split(space->spec, start, digits);
    if (start < space->combinations && !find_first(&walk, 0, digits, &found))
        return false;
    *point = found ? space_join(space->spec, walk.digits) : NO_POINT;
    return true;
}

static bool descend(Walk *walk, size_t depth, uint64_t seed, uint64_t *steps_left, bool *found) {
    const Spec *spec = walk->space->spec;
    if (!may_hold(walk, depth))
        return true;
    if (depth == spec->parameter_count)
        return accept_leaf(walk, found);
    size_t values = spec->parameters[depth].count, first = random_bits(seed, *steps_left) % values;
    for (size_t i = 0; i < values && *steps_left && !*found; i++) {
        --*steps_left;
        assign(walk, depth, (first + i) % values);
        if (!descend(walk, depth + 1, seed, steps_left, found))
            return false;
    }
    return true;
}

bool space_draw(const Space *space, uint64_t seed, uint64_t index, Point *point, Error *error) {
    const Spec *spec = space->spec;
    uint64_t stream = random_bits(seed, index), steps_left = 10000;
    if (spec->listed) {
        *point = spec->listed_count ? spec->listed[stream % spec->listed_count] : NO_POINT;
        return true;
    }
    Walk walk = walk_start(space, error);
    bool found = false, evaluated = descend(&walk, 0, stream, &steps_left, &found);
    *point = found ? space_join(spec, walk.digits) : NO_POINT;
    return evaluated;
}

Point space_settle(const Space *space, Point point) {
    const Spec *spec = space->spec;
    Error ignored;
    Walk walk = walk_start(space, &ignored);
    space_split(spec, point, walk.digits);
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        bool active = true;
        if (parameter->when.tree)
            formula_truth(&parameter->when, &walk.variables, &active, &ignored);
        assign(&walk, i, active ? walk.digits[i] : parameter->inactive);
    }
    return space_join(spec, walk.digits);
}

// A parameter that no constraint reads only multiplies the count, so one of its values will do.
static bool count_below(Walk *walk, size_t depth, uint64_t constrained, uint64_t weight,
                        uint64_t *count) {
    const Spec *spec = walk->space->spec;
    if (!may_hold(walk, depth))
        return true;
    if (depth == spec->parameter_count) {
        bool valid, evaluated = accept_leaf(walk, &valid);
        *count += valid ? weight : 0;
        return evaluated;
    }
    size_t values = spec->parameters[depth].count;
    bool matters = constrained >> depth & 1;
    for (size_t digit = 0; digit < (matters ? values : 1); digit++) {
        assign(walk, depth, digit);
        if (!count_below(walk, depth + 1, constrained, matters ? weight : weight * values, count))
            return false;
    }
    return true;
}

static bool count_walk(Walk *walk, uint64_t *count) {
    uint64_t constrained = 0;
    for (size_t i = 0; i < walk->constraint_count; i++)
        constrained |= walk->space->spec->constraints[i].tree->parameters;
    *count = 0;
    return count_below(walk, 0, constrained, 1, count);
}

bool space_count(const Space *space, uint64_t *count, Error *error) {
    Walk walk = walk_start(space, error);
    *count = space->spec->listed_count;
    return space->spec->listed || count_walk(&walk, count);
}

void space_explain_empty(const Space *space, Error *error) {
    for (size_t i = 0; i < space->spec->constraint_count; i++) {
        Walk walk = walk_start(space, error);
        walk.constraint_count = i + 1;
        uint64_t count;
        if (!count_walk(&walk, &count))
            return;
        if (count == 0) {
            const Formula *last = &space->spec->constraints[i];
            error_set(error, ERROR_FAILED, "%s: \"%s\" leaves no configuration", last->place,
                      last->text);
            return;
        }
    }
    error_set(error, ERROR_FAILED, "there is no configuration");
}
