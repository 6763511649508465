// Shapes and configurations as users type them: "key=value,key=value".
#pragma once

#include "core/spec/spec.h"

// The values of "key=value,key=value", each of the kind that `base` has for its key.
json_t *settings_given(const char *text, const json_t *base, const char *what, Error *error);
// Each reads "key=value,key=value" over a copy of `base`, which gives the keys that are left out.
json_t *settings_from_text(const char *text, const json_t *base, const char *what, Error *error);
json_t *shape_from_text(const Spec *spec, const char *text, const json_t *base, Error *error);
json_t *config_from_text(const Spec *spec, const char *text, const json_t *base, Error *error);
