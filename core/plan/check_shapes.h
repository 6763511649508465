// The shapes, beside the tuned one, on which a finalist is checked.
#pragma once

#include "core/plan/recipe.h"
#include "core/trial/trial.h"

// Whether they are ragged shapes that tiletune makes up, since the spec lists none. Failing one of
// those only keeps a configuration to its own shape.
static inline bool check_shapes_are_made_up(const Spec *spec) {
    return !json_array_size(spec->check_shapes);
}

// Whole shapes, on all of which the configuration and the reference are valid.
json_t *project_check_shapes(const Project *project, const json_t *config, const json_t *shape);

// Notes in a sound trial that it failed on a ragged shape.
void trial_keep_to_own_shape(Trial *trial, const json_t *ragged, const char *cause);
