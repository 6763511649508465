// The child processes that compile.
#pragma once

#include "core/base/error.h"

// Compiles one recipe, from "recipe.json" in its folder to "binary". Whether or not that succeeds,
// it writes the build's record to "dependencies".
bool compiler_main(const char *job_folder, Error *error);
// Becomes a Python that compiles recipe after recipe, for the pool whose folder this is.
bool python_compiler_main(const char *pool_folder, Error *error);
