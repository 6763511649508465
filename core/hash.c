#include "core/hash.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "core/text.h"

Digest hash_bytes(const void *bytes, size_t length) {
    Digest digest;
    unsigned char raw[sizeof digest.hex / 2];
    crypto_generichash(raw, sizeof raw, bytes, length, NULL, 0);
    sodium_bin2hex(digest.hex, sizeof digest.hex, raw, sizeof raw);
    return digest;
}

Digest hash_json(const json_t *json) {
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return hash_bytes(text, strlen(text));
}

uint64_t hash_seed(uint64_t seed, const char *name) {
    AUTO_FREE char *text = string_printf("%" PRIu64 " %s", seed, name);
    Digest digest = hash_bytes(text, strlen(text));
    digest.hex[16] = '\0';
    return strtoull(digest.hex, NULL, 16);
}
