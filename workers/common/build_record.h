// In a compiler's process: finds what one compile depends on outside the package, as a record of
// core/package/dependencies.h. GCC and Clang are asked through the environment, which reaches them
// behind nvcc and behind a spec's own command too.
#pragma once

#include "core/base/json.h"
#include "core/plan/compilation.h"

// Before the compile. `folder` is one that the compiler may write.
void build_record_begin(const char *folder);
// The words of the command, or the options of a compiler that is a library.
void build_record_command(const json_t *words);
// A file that the compiler read without saying so itself.
void build_record_file(const char *path);
// What lies under `pool_folder` is left out. The record has "unsettled" if a file was written while
// the compiler ran, and "unpassed", as {"parameter", "file"}, if one tests a parameter that the
// compilation lists as withheld. It has "incomplete" if the compiler did not say what it read, or
// if a source tests for a header that only the system's folders could hold.
json_t *build_record_end(const Compilation *compilation, const char *pool_folder);
