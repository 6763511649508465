// Submitted files, by the digest of their content, in pieces of PIECE_BYTES.
#pragma once

#include "core/file_store.h"
#include "db/database.h"

// Appends one piece of a complete file. Fails with ERROR_INPUT if there is no such piece.
bool files_read_piece(Database *database, const char *digest, int64_t piece, Text *content,
                      Error *error);
