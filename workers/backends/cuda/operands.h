// A launch's arguments as the driver takes them. `tensors` are addresses, indexed as in the spec.
#pragma once

#include "core/plan/plan.h"
#include "workers/backends/cuda/driver.h"

enum { MOST_LAUNCH_ATTRIBUTES = 2 };

// Its geometry and attributes. The result points into `attributes`.
DriverLaunch cuda_launch_config(const LaunchPlan *plan, DriverHandle stream,
                                DriverLaunchAttribute attributes[MOST_LAUNCH_ATTRIBUTES]);
// Encodes the plan's map of this index.
bool cuda_encode_map(const Plan *plan, size_t index, void *const *tensors, DriverTensorMap *encoded,
                     Error *error);
// Points to the value of the function's parameter of this index.
void *cuda_operand(const LaunchPlan *plan, size_t index, void *const *tensors,
                   DriverTensorMap *maps, Arena *structs);
