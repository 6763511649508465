// A fuzzer's input is a frame, and then the files that a descriptor in it may name, each after a
// line
// "%%". A digest's first digit says which file it means, since a fuzzer cannot forge a hash.
#pragma once

#include <string.h>

#include "core/base/error.h"

typedef struct {
    const char *bytes;
    size_t length;
} Input;

// Part 0 is the frame. `bytes` is NULL if there is no such part.
static inline Input input_part(Input input, size_t index) {
    static const char mark[] = "\n%%\n";
    const char *end = memmem(input.bytes, input.length, mark, strlen(mark));
    size_t length = end ? (size_t)(end - input.bytes) : input.length;
    if (index == 0)
        return (Input){input.bytes, length};
    if (!end)
        return (Input){0};
    return input_part((Input){end + strlen(mark), input.length - length - strlen(mark)}, index - 1);
}

// A FileReader whose context is an Input.
static inline bool input_read_file(void *context, const char *digest, Text *content, Error *error) {
    Input file = input_part(*(Input *)context, (size_t)(digest[0] - '0'));
    if (!file.bytes)
        return fail(error, ERROR_INPUT, "there is no file %s", digest);
    text_append(content, file.bytes, file.length);
    return true;
}
