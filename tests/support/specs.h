#pragma once

#include "core/spec/spec.h"
#include "tests/support/harness.h"

// A folder's kernel.json, which may have comments.
json_t *spec_json_in(const char *folder);
// The spec of examples/saxpy with `changes` merged in, as for variant_of. The caller frees it.
Spec *try_saxpy(const char *changes, Error *error);
// The same, for changes that must be valid.
Spec *saxpy_spec(const char *changes);
// Changes that give it these parameters, constraints and default in place of its own.
const char *space_changes(const char *parameters, const char *constraints, const char *standard);
// 10^14 combinations: the parameters A to N, each from 0 to 9, and 0 by default.
Spec *digits_spec(const char *constraints);
