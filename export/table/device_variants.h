// Device variants are targets of one campaign that have the same shape and device name, but another
// driver or compiler, as in a half-upgraded fleet. Their times are never compared.
#pragma once

#include "core/campaign/campaign.h"

// Whether a lookup takes them for one device; their compilers and drivers may differ.
bool devices_are_alike(const Device *a, const Device *b);
bool targets_are_alike(const Target *a, const Target *b);
char *
target_likeness(const Target *target); // the same for those that are alike; the caller frees it

// The name, and what tells it from the campaign's other devices of that name, as in "NVIDIA H100
// (driver 580.65)". The caller frees it.
char *device_label(const Results *results, const Device *device);
json_t *device_labels(const Results *results); // a string for each target

// For each target, which of its variants a tuned table takes: the one with the newest driver, and
// then the newest compiler. Variants with a checked winner under the budget come first. A budget of
// NaN is the spec's own. The caller frees the list.
const Target **device_variants_to_export(const Results *results, double max_error);
