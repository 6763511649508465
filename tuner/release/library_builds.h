// The compiling that an exported library needs.
#pragma once

#include "export/table/selection.h"

// Gives a CUDA kernel's selection the binaries that it lacks, from the cache or from the very
// compiler that was tuned with. It does nothing for other kernels.
bool library_gather_binaries(Selection *selection, double timeout, Error *error);
