// Kernels that are shared libraries: C kernels, and those whose host code does the launching.
#pragma once

#include "runtime/launcher.h"

// A handle as from dlopen, which is never closed.
void *shared_library_from_memory(const char *name, const Text *binary, Error *error);

// For any device. Its `launch` only gives the functions their arguments. The package then takes the
// steps of api.h, since it has the allocator and the stream. One call may be under way at a time.
extern const Launcher host_code_launcher;
