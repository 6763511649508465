// Content hashes (BLAKE2b), for cache keys and result keys.
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char hex[41];
} Digest;

Digest hash_bytes(const void *bytes, size_t length);
// The same digest, of bytes that come in parts. Release it with free.
typedef struct Hasher Hasher;
Hasher *hasher_new(void);
void hasher_add(Hasher *hasher, const void *bytes, size_t length);
Digest hasher_digest(const Hasher *hasher);
// The order of an object's keys does not matter.
Digest hash_json(const json_t *json);
// Derives a different seed for each name.
uint64_t hash_seed(uint64_t seed, const char *name);
