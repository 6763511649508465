#include "core/space/space.h"

#include "core/space/walk.h"

enum { MOST_STEPS_TO_NEXT = 50000000, MOST_STEPS_TO_DRAW = 10000 };

json_t *space_default(const Space *space, const Variant *variant) {
    if (!variant->default_config)
        return NULL;
    return space_config(space->spec,
                        space_settle(space, space_point(space->spec, variant->default_config)));
}

size_t space_listed_position(const Spec *spec, Point start) {
    size_t low = 0, high = spec->listed_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (spec->listed[middle] < start)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static Point next_listed(const Spec *spec, Point start) {
    size_t position = space_listed_position(spec, start);
    return position < spec->listed_count ? spec->listed[position] : NO_POINT;
}

bool space_test(const Space *space, Point point, const Formula **broken, Error *error) {
    static const Formula unlisted = {.text = "it was recorded", .place = "the recording"};
    if (space->spec->listed) {
        *broken = next_listed(space->spec, point) == point ? NULL : &unlisted;
        return true;
    }
    Walk walk = walk_start(space, 0, error);
    space_split(space->spec, point, walk.digits);
    for (size_t i = 0; i < space->spec->parameter_count; i++)
        walk_assign(&walk, i, walk.digits[i]);
    return walk_test_whole(&walk, broken);
}

bool space_next(const Space *space, Point start, Point *point, Error *error) {
    if (space->spec->listed) {
        *point = next_listed(space->spec, start);
        return true;
    }
    Walk walk = walk_start(space, MOST_STEPS_TO_NEXT, error);
    bool found;
    if (!walk_to_first(&walk, start, &found))
        return false;
    *point = found ? space_join(space->spec, walk.digits) : NO_POINT;
    if (!found && !walk.allowance)
        return fail(
            error, ERROR_FAILED,
            "%s: the constraints take too many steps to find the next configuration; ones "
            "that read fewer parameters, or earlier ones, would rule combinations out sooner",
            space->spec->path);
    return found || walk.steps_left ||
           fail(error, ERROR_FAILED,
                "%s: %d combinations in a row break the constraints; one that reads fewer "
                "parameters, or earlier ones, would rule them out sooner",
                space->spec->path, MOST_STEPS_TO_NEXT);
}

bool space_draw(const Space *space, uint64_t seed, uint64_t index, Point *point, Error *error) {
    const Spec *spec = space->spec;
    uint64_t stream = random_bits(seed, index);
    if (spec->listed) {
        *point = spec->listed_count ? spec->listed[stream % spec->listed_count] : NO_POINT;
        return true;
    }
    Walk walk = walk_start(space, MOST_STEPS_TO_DRAW, error);
    bool found, evaluated = walk_to_any(&walk, stream, &found);
    *point = found ? space_join(spec, walk.digits) : NO_POINT;
    return evaluated;
}

static Walk walk_at(const Space *space, Point point, Error *error) {
    Walk walk = walk_start(space, 0, error);
    size_t digits[MOST_PARAMETERS];
    space_split(space->spec, point, digits);
    for (size_t i = 0; i < space->spec->parameter_count; i++)
        walk_assign(&walk, i, digits[i]);
    return walk;
}

// A parameter whose condition cannot be evaluated counts as active. space_test then reports the
// error.
static bool is_active(Walk *walk, const Parameter *parameter) {
    return !parameter->when.tree || !space_applies(walk->space, &parameter->when) ||
           walk_test(walk, parameter->when.tree, &walk->variables) != WALK_BREAKS ||
           !walk->allowance;
}

json_t *space_active_settings(const Space *space, const json_t *config) {
    const Spec *spec = space->spec;
    json_t *active = json_deep_copy(config);
    Point point = space_point(spec, config);
    if (point == NO_POINT)
        return active;
    Error ignored;
    Walk walk = walk_at(space, point, &ignored);
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (!is_active(&walk, &spec->parameters[i]))
            json_object_del(active, spec->parameters[i].name);
    return active;
}

Point space_settle(const Space *space, Point point) {
    const Spec *spec = space->spec;
    Error ignored;
    Walk walk = walk_at(space, point, &ignored);
    size_t given[MOST_PARAMETERS];
    memcpy(given, walk.digits, sizeof given);
    // A condition may read a later conditional parameter, so this repeats until nothing changes.
    // Conditions are never circular.
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < spec->parameter_count; i++) {
            const Parameter *parameter = &spec->parameters[i];
            size_t digit = is_active(&walk, parameter) ? given[i] : parameter->inactive;
            changed |= digit != walk.digits[i];
            walk_assign(&walk, i, digit);
        }
    }
    return space_join(spec, walk.digits);
}

bool space_is_empty(const Space *space, const json_t *standard, bool *empty, Error *error) {
    const Formula *broken = NULL;
    Point point = standard ? space_settle(space, space_point(space->spec, standard)) : NO_POINT;
    bool evaluated = (point == NO_POINT || space_test(space, point, &broken, error)) &&
                     ((standard && !broken) || space_draw(space, 0, 0, &point, error)) &&
                     (point != NO_POINT || space_next(space, 0, &point, error));
    *empty = point == NO_POINT;
    return evaluated;
}

void space_explain_empty(const Space *space, Error *error) {
    Walk walk = walk_start(space, MOST_STEPS_TO_NEXT, error);
    for (size_t i = 0; i < space->spec->constraint_count && walk.allowance; i++) {
        walk.steps_left = MOST_STEPS_TO_NEXT;
        walk.constraint_count = i + 1;
        bool found;
        if (!walk_to_first(&walk, 0, &found))
            return;
        if (!found && walk.steps_left) {
            const Formula *last = &space->spec->constraints[i];
            error_set(error, ERROR_FAILED, "%s: \"%s\" leaves no configuration", last->place,
                      last->text);
            fail_with_why(error, last);
            return;
        }
    }
    error_set(error, ERROR_FAILED, "there is no configuration");
}
