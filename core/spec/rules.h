// Rules on the types and tensors that a spec chooses. A name that is written out is held to them
// when the spec is read, and one that a formula gives when it is planned. They fail with
// ERROR_INPUT, and leave it to the caller to name the place.
#pragma once

#include "core/spec/spec.h"

bool rule_on_types(const Spec *spec, size_t tensor, ElementType type, ElementType reference_type,
                   Error *error);
bool rule_on_argument(ProgramKind kind, const Tensor *tensor, Error *error);
bool rule_on_box(const TensorMap *map, const Tensor *tensor, Error *error);
