// The format that `tiletune.load` reads: for each kernel, a release's manifest on a line.
#pragma once

#include "core/plan/recipe.h"

// The key of a binary in a selection. That of a C kernel also covers the processor's features.
Digest selection_binary_name(const Recipe *recipe, const Device *device);
