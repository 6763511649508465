// One of vLLM's tables. Its loader gives each size the configuration of the nearest key, without
// checking it. So the keys are placed to make that configuration valid.
#pragma once

#include "export/table/selection.h"

typedef struct {
    json_int_t size;
    const Entry *entry;
    json_t *config; // borrowed; it may serve other shapes than the entry's
} SizeKey;

// `defaults` has selection_default_error for each of the spec's variants. The keys' sizes must
// rise. Returns an object from size to configuration, or NULL.
json_t *vllm_table(const Selection *selection, const DefaultError *defaults, const char *size_key,
                   const SizeKey *keys, size_t count, Error *error);
