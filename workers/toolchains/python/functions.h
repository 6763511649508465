// Calling a Python kernel's functions. The interpreter lives in the runner's own process, so they
// get the very tensors, guards and stream that any kernel gets.
#pragma once

#include "core/plan/recipe.h"
#include "workers/common/backend.h"

// Starts Python, imports the project's libraries, and calls `body`, within which the loader works.
// Only once in a process.
bool python_serve(const Project *project, const char *pool_folder,
                  bool (*body)(void *context, Error *error), void *context, Error *error);

extern const Loader python_loader;
