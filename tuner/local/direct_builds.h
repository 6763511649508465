// Compiles on this machine, through the cache, and waits.
#pragma once

#include "core/plan/recipe.h"

typedef struct {
    Text binary;
    json_t *details; // what the compiler reported
} Built;

// `built` has a zeroed place for each recipe; free them whether or not this succeeds. Fails with
// ERROR_FAILED if one does not compile.
bool direct_build(const Project *project, const Recipe *recipes, size_t count, double timeout,
                  Built *built, Error *error);
void built_free(Built *built);
