// Finds and loads the kernel that a user names.
#pragma once

#include "core/package/package.h"
#include "core/spec/builtins.h"

// The path of the spec that KERNEL means: a file, a folder that holds kernel.json, or a built-in's
// name. The caller frees it.
char *kernel_locate(const char *kernel, Error *error);
Package *kernel_load(const char *kernel, Error *error);
// Says on stderr if the spec is a recording that lost its last entry.
void warn_if_torn(const Spec *spec);
void say_torn(const char *path);
