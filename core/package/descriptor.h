// A package as it travels to and from a server: its JSON, with {"digest", "bytes"} in place of the
// spec's text and of each source, and likewise for each tensor's file under "carried". The files go
// apart, and only to those who lack them.
#pragma once

#include "core/base/file_set.h"
#include "core/package/package.h"

enum { MOST_DESCRIPTOR_FILES = 4200, LARGEST_SOURCES = 128 << 20 }; // the spec and sources together

// Hashes the tensors' files where they lie, and so fills in `carried`. Gives digest → path for
// them. The paths need not be UTF-8.
json_t *package_carry_tensors(Package *package, Error *error);
// The package must carry its tensors. Unless `contents` is NULL, the spec and each source are added
// to it, with their digests for paths.
json_t *descriptor_pack(const Package *package, Files *contents);

// digest → bytes, for every file that it names. Fails if it is malformed or over the limits.
json_t *descriptor_files(const json_t *descriptor, Error *error);
// Appends the content of the file with that digest.
typedef bool FileReader(void *context, const char *digest, Text *content, Error *error);
// Reads the spec and the sources, and checks that the package is whole and that it names nothing
// outside itself. The tensors' files are not read.
Package *descriptor_unpack(const json_t *descriptor, FileReader *read, void *context, Error *error);
