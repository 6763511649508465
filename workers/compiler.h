// The child process that compiles one recipe, from "recipe.json" in its folder to "binary".
#pragma once

#include "core/error.h"

bool compiler_main(const char *job_folder, Error *error);
