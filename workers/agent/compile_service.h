// What a compile-only worker does for one campaign: it makes builds for workers that have a device.
// Nothing here blocks: advance it when a child ends, and a few times a second besides.
#pragma once

#include "workers/supervisor/supervisor.h"

typedef struct CompileService CompileService;

// Borrows the package. `toolchain` is this machine's, from probe_toolchain.
CompileService *compile_service_open(const Package *package, const Device *toolchain,
                                     JobSettings settings, SupervisorLimits limits, Error *error);
void compile_service_close(CompileService *compile_service); // accepts NULL

// Takes a request: what pool_delegate gave, with the "device" and whom it is "for". A request whose
// key is not the one that this machine's own recipe has is declined.
bool compile_service_request(CompileService *compile_service, json_t *request, Error *error);
bool compile_service_advance(CompileService *compile_service, Error *error);
// The answer to a request, as pool_ship gives it and with its "for"; or NULL if none is ready.
json_t *take_build_result(CompileService *compile_service);
bool compile_service_is_busy(const CompileService *compile_service);
