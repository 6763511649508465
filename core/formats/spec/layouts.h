// The keys that say where a tensor's elements lie, and the arguments that pass its strides.
#pragma once

#include "core/formats/spec/reader.h"

// Needs the tensor's role, shape and written part.
bool read_layout(Reader *reader, Node node, Tensor *tensor);
// `node` is the value of an argument's "stride" or "split".
bool read_layout_argument(Reader *reader, Node node, unsigned allowed, Argument *argument);
