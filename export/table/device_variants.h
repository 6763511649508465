// Twins are targets of one campaign that have the same shape and device name, as a half-upgraded
// fleet gives. Their times are never compared.
#pragma once

#include "core/campaign/campaign.h"

// The name, and what tells it from the campaign's other devices of that name, as in "NVIDIA H100
// (driver 580.65)". The caller frees it.
char *device_label(const Results *results, const Device *device);

// Which of the target and its twins a tuned table takes: of those with a checked winner under the
// budget, or of all if none has one, that with the newest driver and then the newest compiler. A
// budget of NaN is the spec's own.
const Target *device_variant_to_export(const Results *results, const Target *target,
                                       double max_error);
