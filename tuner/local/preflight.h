// Finds the faults of a spec that show only with a shape and a device, before anything is stored.
#pragma once

#include "core/package/package.h"

bool preflight(const Package *package, const json_t *shapes, const Device *device, Error *error);
// Checks that the package's inputs file, if it has one, fits each shape.
bool preflight_inputs(const Package *package, const json_t *shapes, const Device *device,
                      Error *error);
// Does both without a device: on typical ones that the kernel has code for, or on the
// architectures that `devices` (as in SubmitOptions) names. It passes if any of them does.
bool preflight_for_fleet(const Package *package, const json_t *shapes, const json_t *devices,
                         Error *error);
