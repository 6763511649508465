// Compiling a library's binaries for the HTTP server. A child does it, since compiling waits on
// signals, which in a server are the main thread's.
#pragma once

#include "export/table/selection.h"

// For sources that others submitted: the compilers are confined as a worker's are.
bool gather_binaries_confined(Selection *selection, Error *error);
// For the user's own sources.
bool gather_binaries_freely(Selection *selection, Error *error);

// The child. It replaces the manifest in the file with its binaries.
bool library_child_main(const char *path, Error *error);
bool confined_library_child_main(const char *path, Error *error);
