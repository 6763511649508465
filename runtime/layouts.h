// How the strides of a caller's tensors compare with what a kernel was checked on.
#pragma once

#include "runtime/kernel.h"

// `given` is {"shape", "strides"}, whose sizes fit the spec's. Its leading dimensions may have to
// be merged to fit the spec's rank: this gives the stride of the result, or false if there is none.
bool layout_given_stride(const Tensor *tensor, const json_t *given, size_t dimension,
                         int64_t *stride);
// Puts the given strides in the plan, or says why the spec does not allow them.
bool layout_accept(Plan *plan, size_t tensor, const json_t *given, Error *error);
