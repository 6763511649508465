// Whether shapes and configurations that a client sent are of the kinds that a spec has.
#pragma once

#include "core/spec/spec.h"

// Each must have all of the spec's keys, and no other.
bool check_shape_fits(const Spec *spec, const json_t *shape, Error *error);
bool check_config_fits(const Spec *spec, const json_t *config, Error *error);
