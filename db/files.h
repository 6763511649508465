// Submitted files, by the digest of their content, in pieces of PIECE_BYTES.
#pragma once

#include "core/package/file_store.h"
#include "db/database.h"

#define LARGEST_UPLOAD (INT64_C(4) << 30)

// Appends one piece of a complete file. Fails with ERROR_INPUT if there is no such piece.
bool files_read_piece(Database *database, const char *digest, int64_t piece, Text *content,
                      Error *error);
// Appends a complete file.
bool files_read(Database *database, const char *digest, Text *content, Error *error);

// Of `files` (digest → bytes), the digests that are not complete at that size. The others are kept
// for a while, and within a transaction until it ends.
json_t *files_missing(Database *database, json_t *files, Error *error);
// The same, but it fails with ERROR_INPUT if any is missing.
bool files_require(Database *database, json_t *files, Error *error);
// Stores a piece of a file of `bytes` in all. With its last missing piece the file is complete, or,
// if it does not hash to its digest, is dropped with an ERROR_INPUT.
bool files_write_piece(Database *database, const char *digest, int64_t bytes, int64_t piece,
                       const Text *content, bool *complete, Error *error);
// Of these digests, drops the files that no campaign uses. It needs a transaction.
bool files_drop_unused(Database *database, json_t *digests, Error *error);
// Drops the files that no campaign uses and that nobody has asked about for a day.
bool files_drop_abandoned(Database *database, Error *error);
