// One of vLLM's tables. Its loader serves each size with the configuration of the nearest key, and
// asks no more, so the keys are laid out to make that choice a valid one.
#pragma once

#include "export/table/selection.h"

typedef struct {
    json_int_t size;
    const Entry *entry;
    json_t *config; // borrowed; it may serve other shapes than the entry's
} SizeKey;

// The keys' sizes must rise. Returns an object from size to configuration, or NULL.
json_t *vllm_table(const Selection *selection, const char *size_key, const SizeKey *keys,
                   size_t count, Error *error);
