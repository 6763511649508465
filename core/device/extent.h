// The sizes of a tensor.
#pragma once

#include <stdint.h>

#include "core/base/json.h"

enum { MOST_DIMENSIONS = 6 };

typedef struct {
    int64_t sizes[MOST_DIMENSIONS]; // outermost first
    size_t rank;
} Extent;

json_t *sizes_to_json(const int64_t *sizes, size_t count);
// The element's position as "[1, 0, 17]". The caller frees it.
char *extent_describe_index(const Extent *shape, uint64_t index);
