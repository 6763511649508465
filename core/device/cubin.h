// The symbols of a cubin, by the names that a spec gives. A name that only the compiler can
// resolve, such as a template's, is listed after the ELF image, where the driver does not look; so
// it travels wherever the binary does.
#pragma once

#include "core/base/json.h"

// `symbols` maps each name to its symbol.
void cubin_add_symbols(Text *cubin, const json_t *symbols);
// These fail with ERROR_INPUT. The caller frees the symbol.
char *cubin_find_kernel(const Text *cubin, const char *name, Error *error);
char *cubin_find_variable(const Text *cubin, const char *name, Error *error);
// The symbols of the globals in writable memory. It reads a host's object file too.
json_t *cubin_writable_variables(const Text *cubin);

enum { MOST_CUBIN_PARAMETERS = 64 };

// What the assembler noted of a kernel. Each field is 0 if it noted none.
typedef struct {
    int64_t registers, launch_bound; // of a thread; the most threads of a block
    int64_t shared;                  // static bytes, with any that the system keeps
    size_t parameter_count, parameter_bytes[MOST_CUBIN_PARAMETERS];
} CubinKernel;

CubinKernel cubin_describe_kernel(const Text *cubin, const char *symbol);
