// Loading NVIDIA's libraries at run time, so that building and testing need none of them.
#pragma once

#include <stddef.h>

#include "core/base/error.h"

typedef struct {
    const char *name;
    void *slot; // the function pointer to set
    bool optional;
} Symbol;

// Fails if a symbol that is not optional is missing.
bool library_bind(void *library, const Symbol *symbols, size_t count, Error *error);
// The real path of the library's file, whose name carries its full version. The caller frees it.
char *library_file(void *library);
// From now on, the library's own calls of a function from another library go to `replacement`.
void library_redirect(void *library, const char *name, void (*replacement)(void));
