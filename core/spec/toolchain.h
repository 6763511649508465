// Which tools a spec needs of a machine, and what its results are then keyed by.
#pragma once

#include "core/spec/spec.h"

// A bit for each Tool that bears on the spec. A build command may use nvcc, but need not.
unsigned spec_tools(const Spec *spec);
// The name and version of what builds the program on that device's machine.
const char *program_compiler(const Spec *spec, ProgramKind kind, const Device *device);
// The device as the spec's results know it: its compiler is the kernel's. Fitting twice is
// harmless.
Device device_fitted(const Device *device, const Spec *spec);
// Fails with ERROR_ENVIRONMENT if the device's machine lacks a tool that the spec needs.
bool device_has_tools(const Device *device, const Spec *spec, Error *error);
// Whether the kernel gets every parameter, since its sources cannot tell which it uses.
bool kernel_takes_all_parameters(const Spec *spec);
