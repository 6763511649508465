// Compiling only the device code of a file with nvcc, to a cubin such as NVRTC makes.
#pragma once

#include "core/plan/compilation.h"

// As Backend's `compile`.
bool nvcc_cubin_build(const Compilation *compilation, const char *binary, Error *error);
