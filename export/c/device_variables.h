// Whether a CUDA binary keeps state that overlapping launches would share.
#pragma once

#include "core/package/package.h"

// NVRTC stores constexpr values among the variables, so the package's sources tell them apart.
bool has_device_variables(const Package *package, const Text *cubin);
