// Calling a shared library that follows tiletune_host.h.
#pragma once

#include "workers/backends/backend.h"

extern const Loader host_library_loader;
