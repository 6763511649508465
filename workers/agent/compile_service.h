// What a compile-only worker does for one campaign: it makes builds for workers that have a device.
// Nothing here blocks: advance it when a child ends, and a few times a second besides.
#pragma once

#include "workers/supervisor/supervisor.h"

typedef struct CompileService CompileService;

// Borrows the package. `toolchain` is this machine's, from probe_toolchain.
CompileService *compile_service_open(const Package *package, const Device *toolchain,
                                     JobSettings settings, SupervisorLimits limits, Error *error);
void compile_service_close(CompileService *compile_service); // accepts NULL

// The request is declined unless this machine's own recipe has the same key.
bool compile_service_request(CompileService *compile_service, const BuildRequest *request,
                             Error *error);
bool compile_service_advance(CompileService *compile_service, Error *error);
// Gives the answer to a request, which the caller frees. False if none is ready.
bool take_build_result(CompileService *compile_service, BuildResult *result);
bool compile_service_is_busy(const CompileService *compile_service);
