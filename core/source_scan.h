// What a C or CUDA source refers to, found without a preprocessor: so it covers every branch of
// every #if, and misses an include whose name is computed.
#pragma once

#include <jansson.h>
#include <stddef.h>

// Appends each include to the array as {"path", "quoted"}, and sets each identifier outside
// comments and literals as a key of `identifiers`. Either may be NULL.
void source_scan(const char *source, json_t *includes, json_t *identifiers);
