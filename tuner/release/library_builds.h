// The compiling that an exported library needs.
#pragma once

#include "export/formats.h"

// Gives a CUDA kernel's selection the binaries that it lacks, from the cache or from the very
// compiler that was tuned with. It does nothing for other kernels.
bool library_gather_binaries(Selection *selection, double timeout, Error *error);
// Gives the selection the binaries or the source facts that the format needs, if any.
bool gather_for_format(const ExportFormat *format, Selection *selection, double timeout,
                       Error *error);
