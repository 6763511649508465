// What a compile-only worker does for one campaign: it makes builds for workers that have a device.
// Nothing here blocks: advance it when a child ends, and a few times a second besides.
#pragma once

#include "workers/supervisor.h"

typedef struct Workshop Workshop;

// Borrows the package. `toolchain` is this machine's, from probe_toolchain.
Workshop *workshop_open(const Package *package, const Device *toolchain, JobSettings settings,
                        SupervisorLimits limits, Error *error);
void workshop_close(Workshop *workshop); // accepts NULL

// Takes an order: what pool_delegate gave, with the "device" and whom it is "for". An order whose
// key is not the one that this machine's own recipe has is declined.
bool workshop_order(Workshop *workshop, json_t *order, Error *error);
bool workshop_advance(Workshop *workshop, Error *error);
// The answer to an order, as pool_ship gives it and with its "for"; or NULL if none is ready.
json_t *workshop_take_shipment(Workshop *workshop);
bool workshop_is_busy(const Workshop *workshop);
