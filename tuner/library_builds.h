// The compiling that an exported library needs.
#pragma once

#include "core/file_set.h"
#include "export/selection.h"

// Gives a CUDA kernel's selection the binaries that it lacks, from the cache or from the very
// compiler that was tuned with. It does nothing for other kernels.
bool library_gather_binaries(Selection *selection, double timeout, Error *error);
// Has the C compiler, if there is one, read a C kernel's library, so that a broken one is not
// written.
bool library_try_source(const Selection *selection, const Files *files, Error *error);
