// Compiled binaries by key, in the home, shared by all processes. An entry is one file, renamed
// into place, that carries its own digest: a damaged one is a miss. The cache is only ever an aid,
// so nothing here fails.
#pragma once

#include "core/hash.h"
#include "core/text.h"

// On a hit, appends the binary and returns the notes that were stored with it.
json_t *cache_get(Digest key, Text *binary);
// Removes the entries used longest ago when the cache outgrows $TILETUNE_CACHE_MB.
void cache_put(Digest key, const Text *binary, const json_t *notes);
