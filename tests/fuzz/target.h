// What every fuzz target has.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "This does not hold: %s\n", what);
        abort();
    }
}
