// The kernels that come with the program, in a folder beside it.
#pragma once

#include <jansson.h>

json_t *builtin_kernel_names(void);
char *builtin_spec(const char *name); // its path, which the caller frees
// Of an installation, or else of a checkout or a bundle. The caller frees it.
char *builtins_folder(void);
