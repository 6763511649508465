// Finds and loads the kernel that a user names.
#pragma once

#include "core/package/package.h"
#include "core/spec/builtins.h"

// The path of the spec that KERNEL means: a file, a folder that holds kernel.json, or a built-in's
// name. The caller frees it.
char *kernel_locate(const char *kernel, Error *error);
Package *kernel_load(const char *kernel, Error *error);
// Says on stderr what was assumed of another tuner's file, and what was left out of it.
void say_spec_notes(const Spec *spec);
