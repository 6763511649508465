// What every fuzz target has.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static inline void require(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "This does not hold: %s\n", what);
        abort();
    }
}

// A refusal is the input's fault, and its message is fit for JSON and a terminal.
static inline void require_refusal(const Error *error) {
    AUTO_FREE char *printable = string_printable(error->message, SIZE_MAX);
    require(error->kind == ERROR_INPUT && *printable && string_equal(printable, error->message),
            "bad input gets a printable message");
}
