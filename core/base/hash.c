#include "core/base/hash.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/json.h"

enum { RAW_BYTES = sizeof(Digest) / 2 };

static Digest finish(crypto_generichash_state *state) {
    Digest digest;
    unsigned char raw[RAW_BYTES];
    crypto_generichash_final(state, raw, sizeof raw);
    sodium_bin2hex(digest.hex, sizeof digest.hex, raw, sizeof raw);
    return digest;
}

Digest hash_bytes(const void *bytes, size_t length) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, RAW_BYTES);
    crypto_generichash_update(&state, bytes, length);
    return finish(&state);
}

// The state is kept as bytes, since it needs more alignment than the heap gives.
struct Hasher {
    char state[sizeof(crypto_generichash_state)];
};

Hasher *hasher_new(void) {
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, RAW_BYTES);
    return memcpy(allocate(1, sizeof(Hasher)), &state, sizeof state);
}

void hasher_add(Hasher *hasher, const void *bytes, size_t length) {
    crypto_generichash_state state;
    memcpy(&state, hasher, sizeof state);
    crypto_generichash_update(&state, bytes, length);
    memcpy(hasher, &state, sizeof state);
}

Digest hasher_digest(const Hasher *hasher) {
    crypto_generichash_state state;
    memcpy(&state, hasher, sizeof state);
    return finish(&state);
}

Digest hash_json(const json_t *json) {
    AUTO_FREE char *text = json_to_canonical_line(json);
    return hash_bytes(text, strlen(text));
}

uint64_t hash_seed(uint64_t seed, const char *name) {
    AUTO_FREE char *text = string_printf("%" PRIu64 " %s", seed, name);
    Digest digest = hash_bytes(text, strlen(text));
    digest.hex[16] = '\0';
    return strtoull(digest.hex, NULL, 16);
}
