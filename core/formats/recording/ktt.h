// KTT's own JSON results, put into the form of T4's.
#pragma once

#include "core/base/json.h"

// From the file's object. It names the device and the unit of time.
json_t *ktt_metadata(const json_t *header);
// The result also has "kernel_name". Fails with ERROR_INPUT.
json_t *ktt_result_as_t4(const json_t *result, Error *error);
