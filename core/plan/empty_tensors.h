// An export serves a call with an empty tensor only if the kernel was checked on one.
#pragma once

#include "core/plan/plan.h"

// A bit for each tensor that is empty, beside a result that is not, on the tuned shape or on one of
// the spec's check shapes.
TensorSet checked_empty_tensors(const Spec *spec, const json_t *config, const json_t *shape,
                                const Device *device);
