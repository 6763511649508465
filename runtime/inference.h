// From a call's tensors to its shape. docs/pytorch.md states the rules.
#pragma once

#include "runtime/kernel.h"

// `call` is as for equations_read. Gives {"shape", "outputs": {name: {"type", "shape"}}}, in which
// the shape of an unused output is null. Fails if no shape fits the tensors, or several do.
json_t *infer_shape(const Kernel *kernel, const json_t *call, Error *error);
