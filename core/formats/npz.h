// NumPy's .npz: a zip archive of .npy files, which may be compressed. Every fault is an
// ERROR_INPUT.
#pragma once

#include "core/base/json.h"

bool is_zip_archive(const unsigned char *bytes, size_t length);
// The names of its arrays, as the keys of an object.
json_t *npz_list(const unsigned char *bytes, size_t length, Error *error);
// The bytes of one array's .npy file. The caller frees them.
unsigned char *npz_extract(const unsigned char *bytes, size_t length, const char *name,
                           size_t *extracted_length, Error *error);
