// Where a tensor's elements lie in memory.
#pragma once

#include "core/spec/variables.h"

enum { FULL_ALIGNMENT = 256 }; // bytes; every buffer starts at a multiple of it

typedef struct {
    Extent shape;                     // the tensor's, with one more dimension if its first is split
    int64_t strides[MOST_DIMENSIONS]; // in elements
    int64_t offset;                   // likewise, from the start of its buffer
    int64_t alignment;                // in bytes, of that start
} Layout;

Layout layout_dense(const Extent *shape);
// Evaluates the tensor's layout for these sizes. An unused tensor's is dense.
bool layout_plan(const Tensor *tensor, const Variables *variables, const Extent *shape,
                 ElementType type, bool is_unused, Layout *layout, Error *error);

// The elements from the first to the last, gaps included.
int64_t layout_span(const Layout *layout);
bool layout_is_dense(const Layout *layout);
// False only if no two elements share an address.
bool layout_may_overlap(const Layout *layout);
// Gives a free split another inner size, which leaves every element where it is.
void layout_split_again(Layout *layout, int64_t inner);
json_t *layout_to_json(const Layout *layout); // its shape, strides and offset
// Another layout that a caller may choose, as unlike this one as the spec allows. Different values
// of `variant` give different strides.
Layout layout_loosened(const Layout *layout, const Tensor *tensor, ElementType type, int variant);
