#include "core/base/base64.h"

#include <sodium.h>

enum { VARIANT = sodium_base64_VARIANT_ORIGINAL };

json_t *base64_encode(const Text *content) {
    size_t size = sodium_base64_encoded_len(content->length, VARIANT);
    AUTO_FREE char *encoded = allocate(size, 1);
    return json_string(sodium_bin2base64(encoded, size, (const unsigned char *)text_string(content),
                                         content->length, VARIANT));
}

Text base64_decode(const json_t *encoded) {
    size_t length = json_string_length(encoded);
    Text content = {.bytes = allocate(length + 1, 1), .capacity = length + 1};
    if (sodium_base642bin((unsigned char *)content.bytes, length, json_string_value(encoded),
                          length, NULL, &content.length, NULL, VARIANT) != 0)
        content.length = 0; // rather than the part before the fault
    content.bytes[content.length] = '\0';
    return content;
}
