// The shapes on which a finalist is checked, apart from the one that it was tuned on.
#pragma once

#include "core/plan/recipe.h"
#include "core/trial/trial.h"

// Whether tiletune makes up ragged shapes, because the spec has no check shapes or tuning key. A
// configuration that fails a ragged shape can still win, but serves only the shape that it was
// tuned on.
static inline bool check_shapes_are_made_up(const Spec *spec) {
    return !json_array_size(spec->check_shapes) && !spec->tuning_key.tree;
}

// The shapes have all their keys. The configuration and the reference are valid on each.
json_t *project_check_shapes(const Project *project, const json_t *config, const json_t *shape);

// Notes in a successful trial that it failed on a ragged shape.
void trial_keep_to_own_shape(Trial *trial, const json_t *ragged, const char *cause);
