// The bytes in which a configuration stores its data, such as a cache whose format is tuned.
#pragma once

#include "core/spec/variables.h"

// Rounded up to whole bytes. It is 0 if the spec has no `footprint`.
bool footprint_evaluate(const Spec *spec, const Variables *variables, int64_t *bytes, Error *error);
// The same, and 0 if the formula fails.
int64_t config_footprint(const Spec *spec, const json_t *config, const json_t *shape,
                         const Device *device);

// Whether `a` is smaller by enough to be worth a place on a frontier. Never if it is not known.
bool footprint_is_clearly_less(int64_t a, int64_t b);
