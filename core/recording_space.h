// The parts of a recording that define what is searched: its shape and its parameters.
#pragma once

#include "core/space.h"

// The spec borrows from `root`, in which values that are not plain are rewritten as text.
bool recording_read_shape(Spec *spec, json_t *root, Error *error);
bool recording_read_parameters(Spec *spec, json_t *root, Error *error);
