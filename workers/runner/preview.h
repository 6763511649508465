// Drawing the pictures that a spec asks for, from the tensors as a run left them.
#pragma once

#include "core/plan/plan.h"

enum { LONGEST_PREVIEW_SIDE = 128 };

// Where a plan's tensors are, and how to copy from there to the host.
typedef struct {
    const Plan *plan;
    void *const *addresses; // indexed like the plan's tensors
    bool (*copy)(void *to, const void *from, size_t bytes, Error *error);
} TensorSource;

// A list of the previews whose conditions hold, as docs/results.md describes them. Fails if a copy
// does, or with ERROR_INPUT if a formula does.
json_t *previews_draw(const TensorSource *source, const Variables *variables, Error *error);
