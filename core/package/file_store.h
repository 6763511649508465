// Files that came from a server, in the home under the digests of their content. Processes share
// them, and a file that is there is whole.
#pragma once

#include "core/base/error.h"
#include "core/base/hash.h"

enum { PIECE_BYTES = 1 << 20 }; // files travel in pieces of this size; an empty file has one

size_t file_piece_count(int64_t bytes);
bool is_digest(const char *text);
// Whether or not the store has it. What is no digest gives a path that never exists. The caller
// frees it.
char *file_store_path(const char *digest);
bool file_store_has(const char *digest); // and marks it as in use
// Removes what has not been in use for a month.
void file_store_trim(void);

typedef struct Download Download;

// Gives NULL, and still succeeds, if another process is fetching the file: ask again later.
bool download_open(const char *digest, Download **download, Error *error);
bool download_append(Download *download, const Text *piece, Error *error);
// Checks the digest and puts the file in the store. Close the download either way.
bool download_finish(Download *download, Error *error);
void download_close(Download *download); // accepts NULL
