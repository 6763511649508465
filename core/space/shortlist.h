// The configurations that a kernel's author lists. They are all tried before any other.
#pragma once

#include "core/space/space.h"

// Those that apply to the shape and are valid there, in the spec's order and without repeats.
json_t *shortlist_for(const Spec *spec, const json_t *shape, const Device *device);
