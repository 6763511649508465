// --shape and --shapes, on every command that has them.
#pragma once

#include "core/formats/shape_list.h"
#include "core/spec/spec.h"
#include "tuner/cli/arguments.h"

bool shapes_are_given(const Arguments *arguments);
// The shapes of the files, and then those of --shape. Free the list even after a failure.
bool read_shape_options(const Arguments *arguments, const Spec *spec, ShapeList *list,
                        Error *error);
