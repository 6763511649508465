#include "tests/support/tensor_files.h"

static const char *write_parts(const char *name, const char *magic, size_t magic_bytes,
                               size_t length_bytes, const char *header, const void *data,
                               size_t bytes) {
    AUTO_TEXT Text content = {0};
    uint64_t length = strlen(header);
    text_append(&content, magic, magic_bytes);
    text_append(&content, &length, length_bytes);
    text_add(&content, header);
    text_append(&content, data, bytes);
    Error error;
    expect(file_write(sandbox(name), content.bytes, content.length, &error), "%s", error.message);
    return sandbox(name);
}

const char *write_npy(const char *name, const char *header, const void *data, size_t bytes) {
    if (strlen(header) > UINT16_MAX)
        return write_parts(name, "\x93NUMPY\x02\x00", 8, 4, header, data, bytes);
    return write_parts(name, "\x93NUMPY\x01\x00", 8, 2, header, data, bytes);
}

const char *write_safetensors(const char *name, const char *header, const void *data,
                              size_t bytes) {
    return write_parts(name, "", 0, 8, keep(json_to_line(parse(header))), data, bytes);
}
