// What a time was measured under, and so why two times may not be ranked together.
#pragma once

#include "core/device/device.h"

// `campaign` has "timing" and "seed", and maybe "objective" and "max_slowdown".
json_t *conditions_of(const json_t *campaign, const Device *device);
// A text for each that differs, as in "timing: cold against warm".
json_t *conditions_compare(const json_t *first, const json_t *second);
