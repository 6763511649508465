// MIG slices. CUDA shows a process only one of them, so each is described in a child process, and a
// runner names its own before it starts the driver.
#pragma once

#include "core/base/json.h"
#include "core/device/device.h"

#define MIG_PREFIX "MIG-" // of a slice's UUID, as `nvidia-smi -L` prints it

typedef bool DescribeFirstGpu(Device *device, Error *error);

// The devices of the slices that CUDA_VISIBLE_DEVICES names, or of all if that is not set. Call it
// before the driver is loaded and before there are threads.
json_t *mig_find_slices(DescribeFirstGpu *describe);
// If the device is a slice, makes it the only one that this process sees.
void mig_select(Device *device);
