// A folder of captured specs. Its capture.json lists the kernels, those that were not captured, and
// the digest of each file that was written.
#pragma once

#include "core/base/json.h"

// Fails if the folder holds anything but an earlier capture.
bool capture_folder_check(const char *folder, Error *error);

// Replaces the folder's specs with those of the records, and returns its capture.json. A file that
// the user has edited is kept under another name. If there is no kernel, no spec is touched.
json_t *capture_folder_write(const char *folder, const char *records_folder, Error *error);
