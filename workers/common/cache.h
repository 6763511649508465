// Compiled binaries by key, in the home, shared by all processes. An entry is one file, renamed
// into place, that carries its own digest: a damaged one is a miss. The cache is only ever an aid,
// so nothing here fails.
#pragma once

#include "core/base/hash.h"
#include "core/base/text.h"

// On a hit, appends the binary and returns the notes that were stored with it.
json_t *cache_get(Digest key, Text *binary);
// The same for a build, which is a hit only while the record that was stored with it holds. The
// record is then given in `dependencies`, unless that is NULL.
json_t *cache_get_build(Digest key, Text *binary, json_t **dependencies);
// A build that read only what this record has, even if that has since changed or gone.
bool cache_get_build_within(Digest key, const json_t *known, Text *binary);
void cache_put_build(Digest key, const Text *binary, json_t *notes, json_t *dependencies);
// Removes the entries used longest ago when the cache outgrows $TILETUNE_CACHE_MB.
void cache_put(Digest key, const Text *binary, const json_t *notes);
