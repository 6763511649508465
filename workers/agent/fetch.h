// Brings the files of a descriptor from the coordinator into the file store, a piece at a time, and
// only those that the store lacks. A zeroed Fetch has nothing to bring.
#pragma once

#include "core/package/file_store.h"
#include "core/package/package.h"
#include "workers/agent/connection.h"

typedef struct {
    json_t *wanted;     // digest → bytes
    Download *download; // of the first of them, or NULL
    size_t piece;       // that was asked for
} Fetch;

bool fetch_begin(Fetch *fetch, const json_t *descriptor, Error *error);
// Asks for the next file unless a piece is on its way. Call it a few times a second until `done`.
bool fetch_advance(Fetch *fetch, Connection *connection, bool *done, Error *error);
bool fetch_take_piece(Fetch *fetch, Connection *connection, const FilePiece *piece, Error *error);
void fetch_end(Fetch *fetch);

// From the store, once the fetch is done.
Package *fetch_unpack(const json_t *descriptor, Error *error);
