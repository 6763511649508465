// Calling a shared library that follows tiletune_host.h.
#pragma once

#include "workers/backends/backend.h"

extern const Loader host_library_loader;

// These are for a caller that keeps the library loaded, and so takes the place of the loader's
// `bind` and `unbind`. It frees the executable with free().
void *host_library_bind(void *library, const Plan *plan, Phase phase, Error *error);
// Begins a new call. The last one must have been released.
void host_library_set_arguments(void *context, const Plan *plan, void *const *tensors);
// Whether some function has a prepare or a release step.
bool host_library_has_state(const void *context);
