// From the bytes of a Kernel Tuner cache to JSON. The file may be gzipped, may hold Python's NaN
// and Infinity, and is left unclosed by a run that did not finish.
#pragma once

#include "core/json.h"

// Appends the file's unpacked content. Fails with ERROR_INPUT.
bool recording_file_read(const char *path, Text *content, Error *error);
// Sets `was_torn` if a half-written last entry had to be dropped. Fails with ERROR_INPUT.
json_t *recording_file_decode(const char *path, const char *text, size_t length, bool *was_torn,
                              Error *error);
