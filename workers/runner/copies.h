// Copies of one buffer, each with its guards, in one allocation. Candidates that are loaded
// together on the same buffer share them.
#pragma once

#include "workers/runner/buffer.h"

typedef struct Copies {
    Buffer source; // borrowed
    char *start;
    size_t count, users;
    struct Copies *next;
} Copies;

size_t copy_bytes(const Runner *runner, const Buffer *source); // the memory that one takes
// At least `count` of them, not yet filled. Fails with ERROR_INPUT if memory is short.
Copies *copies_take(Runner *runner, const Buffer *source, size_t count, Error *error);
void copies_drop(Runner *runner, Copies *copies); // harmless on NULL
// Gives the first `count` the source's values.
bool copies_fill(const Runner *runner, const Copies *copies, size_t count, Error *error);
// The place in one copy that matches an address in the source.
void *copies_address(const Runner *runner, const Copies *copies, size_t index, const void *address);
