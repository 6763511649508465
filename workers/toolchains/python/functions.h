// Calling a Python kernel's functions. The interpreter lives in the runner's own process, so they
// get the very tensors, guards and stream that any kernel gets.
#pragma once

#include "workers/toolchains/toolchain.h"

// Starts Python, imports the project's libraries, and calls `body`, within which the loader works.
// Only once in a process.
bool python_serve(const Project *project, const char *pool_folder, RunnerBody *body, void *context,
                  Error *error);

extern const Loader python_loader;
