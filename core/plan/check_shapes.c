#include "core/plan/check_shapes.h"

#include <stdlib.h>

#include "core/base/json.h"
#include "core/plan/accuracy.h"
#include "core/plan/overlap.h"
#include "core/space/shortlist.h"
#include "core/spec/shape_use.h"

// A smaller value is more often a flag or a count than a size, so it is left alone.
enum { SMALLEST_SIZE = 4, SMALL_SIZE = 5 };

// Tile sizes are mostly powers of two. Bugs show when the last tile is nearly full or nearly empty.
typedef enum {
    RAGGED_FULL_TILE,
    RAGGED_EMPTY_TILE,
    RAGGED_LARGER,
    RAGGED_SMALL,
    RAGGED_KINDS
} Ragged;
static const size_t EVERY_KEY = SIZE_MAX;

static bool admits(const Space *space, const json_t *config) {
    const Formula *broken;
    Error ignored;
    return space_test(space, space_point(space->spec, config), &broken, &ignored) && !broken;
}

static bool is_valid(const Project *project, const json_t *config, const json_t *shape) {
    Space space = space_make(project->spec, shape, &project->device);
    if (project->spec->shortlist_votes) {
        json_auto_t *voters = shortlist_for(project->spec, shape, &project->device);
        return admits(&space, config) && json_array_size(voters);
    }
    json_auto_t *standard =
        project->spec->checks_against_default ? space_default(&space, project->variant) : NULL;
    return admits(&space, config) && (!standard || admits(&space, standard));
}

// Zero if there is no such size.
static int64_t ragged_size(Ragged kind, int64_t tuned, int64_t step) {
    int64_t power = INT64_C(1) << (63 - __builtin_clzll((uint64_t)tuned));
    switch (kind) {
    case RAGGED_FULL_TILE: return power - step;
    case RAGGED_EMPTY_TILE: return power + step;
    case RAGGED_LARGER: return tuned + step;
    default: return SMALL_SIZE * step < tuned ? SMALL_SIZE * step : 0;
    }
}

// Changes one size at a time, to the least aligned value that the constraints allow.
static json_t *ragged_shape(const Project *project, const json_t *config, const json_t *shape,
                            Ragged kind, size_t key) {
    const Spec *spec = project->spec;
    json_t *ragged = json_deep_copy(shape);
    AUTO_FREE const char **keys = json_names(json_array_get(spec->shapes, 0));
    for (size_t i = 0; keys[i]; i++) {
        json_t *value = json_object_get(ragged, keys[i]);
        int64_t tuned = json_integer_value(value);
        if ((key != EVERY_KEY && key != i) || tuned < SMALLEST_SIZE || tuned > INT64_MAX / 4 ||
            spec_key_is_exact(spec, i))
            continue;
        bool found = false;
        for (int64_t step = 1; !found && step <= tuned; step *= 2) {
            json_integer_set(value, ragged_size(kind, tuned, step));
            found = json_integer_value(value) && is_valid(project, config, ragged) &&
                    shape_keeps_results_apart(project, config, shape, ragged);
        }
        if (!found)
            json_integer_set(value, tuned);
    }
    return ragged;
}

json_t *project_check_shapes(const Project *project, const json_t *config, const json_t *shape) {
    const Spec *spec = project->spec;
    json_t *shapes = json_array();
    for (size_t i = 0; i < json_array_size(spec->check_shapes); i++) {
        json_auto_t *whole = json_deep_copy(shape);
        json_object_update(whole, json_array_get(spec->check_shapes, i));
        if (is_valid(project, config, whole))
            json_array_append(shapes, whole);
    }
    json_auto_t *sharers = shapes_sharing_key(spec, shape);
    for (size_t i = 0; i < json_array_size(sharers); i++)
        if (is_valid(project, config, json_array_get(sharers, i)))
            json_array_append(shapes, json_array_get(sharers, i));
    // An approximate configuration never serves other shapes, so it needs no ragged ones.
    if (!check_shapes_are_made_up(spec) ||
        config_is_approximate(spec, config, shape, &project->device))
        return shapes;
    // First one shape of each kind. Then one for each size, in which only that size is small. That
    // tests cases such as many short rows.
    for (size_t i = 0; i < RAGGED_KINDS + json_object_size(shape); i++) {
        json_auto_t *ragged =
            i < RAGGED_KINDS ? ragged_shape(project, config, shape, (Ragged)i, EVERY_KEY)
                             : ragged_shape(project, config, shape, RAGGED_SMALL, i - RAGGED_KINDS);
        if (!json_equal(ragged, shape))
            json_array_intern(shapes, json_incref(ragged));
    }
    return shapes;
}

void trial_keep_to_own_shape(Trial *trial, const json_t *ragged, const char *cause) {
    AUTO_FREE char *shape = settings_to_text(ragged);
    AUTO_FREE char *why =
        string_printf("on the ragged shape %s: %.*s", shape, (int)strcspn(cause, "\n"), cause);
    free(trial->own_shape_only);
    trial->own_shape_only = string_printable(why, SIZE_MAX);
}
