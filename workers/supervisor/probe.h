// Asks a child process what this machine has, so that the caller never loads a driver.
#pragma once

#include "core/spec/spec.h"

// An array of devices as JSON, never empty. Fails with what is missing and how to fix it.
json_t *probe_devices(const BackendTraits *traits, Error *error);
// The same for the first accelerator back end that has devices here, which is put in `traits`.
json_t *probe_accelerators(const BackendTraits **traits, Error *error);
// The devices that the kernel has code for, fitted to it.
json_t *probe_devices_for(const Spec *spec, Error *error);
// Fills in what compiling for `device` depends on. Needs no GPU.
bool probe_toolchain(const BackendTraits *traits, Device *device, Error *error);
// The same with the kernel's own toolchain, and fits the device to it.
bool probe_toolchain_for(const Spec *spec, Device *device, Error *error);
// Notes one tool in the device; or each that the machine has.
bool probe_tool(Tool tool, Device *device, Error *error);
void probe_all_tools(Device *device);

// The main function of the child. It prints its answer as the last line.
bool probe_main(const char *backend_name, const char *question, Error *error);
