// What the command line says about a kernel: where it is, and shapes and configurations of it.
#pragma once

#include "core/package/package.h"
#include "core/spec/builtins.h"

// The path of the spec that KERNEL means: a file, a folder that holds kernel.json, or a built-in's
// name. The caller frees it.
char *kernel_locate(const char *kernel, Error *error);
Package *kernel_load(const char *kernel, Error *error);
void say_notes(const json_t *notes);
// Says on stderr if the spec is a recording that lost its last entry.
void warn_if_torn(const Spec *spec);
void say_torn(const char *path);

// The values of "key=value,key=value", each of the kind that `base` has for its key.
json_t *settings_given(const char *text, const json_t *base, const char *what, Error *error);
// Each reads "key=value,key=value" over a copy of `base`, which gives the keys that are left out.
json_t *settings_from_text(const char *text, const json_t *base, const char *what, Error *error);
json_t *shape_from_text(const Spec *spec, const char *text, const json_t *base, Error *error);
json_t *config_from_text(const Spec *spec, const char *text, const json_t *base, Error *error);
