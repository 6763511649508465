// The formats of each operation's weights. A checkpoint may keep some modules, or some layers, in
// another format than the rest.
#pragma once

#include "tuner/hf_model/architecture.h"

// Maps each operation that the catalogue gives modules to a list: for each of the quantisation's
// formats, how many of its layers have it. `scope` holds the model's facts. NULL on
// failure.
json_t *weights_count_layers(const Architecture *architecture, Scope *scope);
