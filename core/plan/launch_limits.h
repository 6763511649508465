// Whether a GPU can start a launch. A runner takes the limits from the driver, and `compile` from
// the architecture and the cubin.
#pragma once

#include "core/plan/plan.h"

typedef struct {
    int64_t block[3], grid[3], threads, shared;       // the GPU's
    int64_t kernel_threads, registers, static_shared; // the kernel's
} LaunchLimits;

// These fail with ERROR_INPUT.
bool launch_fits(const LaunchPlan *plan, const LaunchLimits *limits, Error *error);
// `sizes` has the bytes of each of the kernel's parameters, or of the first MOST_ARGUMENTS.
bool launch_matches_parameters(const Launch *launch, const size_t *sizes, size_t count,
                               Error *error);
// Checks all the plan's launches with no GPU. Arguments that do not match are only noted.
bool plan_fits_cubin(const Plan *plan, const Text *cubin, const Device *device, json_t *warnings,
                     Error *error);
