// Building a shared library of host code, with nvcc or with the spec's own command.
#pragma once

#include "core/plan/compilation.h"

// The path of nvcc, which the caller frees.
char *nvcc_find(Error *error);
// "nvcc 13.0.88", which the caller frees.
char *nvcc_describe(Error *error);
// The same form, from what some compiler printed for --version; or its first line if it is not
// nvcc.
char *compiler_name_in(const char *version_text);

// As Backend's `compile`.
bool host_library_build(const Compilation *compilation, const char *binary, Error *error);
