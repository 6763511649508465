#include "core/plan/layout.h"

#include <inttypes.h>

static const int64_t LARGEST_SPAN = INT64_C(1) << 46; // bytes

Layout layout_dense(const Extent *shape) {
    Layout layout = {*shape, .alignment = FULL_ALIGNMENT};
    uint64_t stride = 1; // an empty tensor's other sizes may have any product
    for (size_t i = shape->rank; i-- > 0; stride *= shape->sizes[i] ? (uint64_t)shape->sizes[i] : 1)
        layout.strides[i] = (int64_t)stride;
    return layout;
}

static bool is_empty(const Layout *layout) {
    for (size_t i = 0; i < layout->shape.rank; i++)
        if (!layout->shape.sizes[i])
            return true;
    return false;
}

static bool split_first_size(const LayoutSpec *given, const Variables *variables, bool is_unused,
                             Extent *shape, Error *error) {
    int64_t whole = shape->sizes[0], inner = whole ? whole : 1;
    if (given->split.tree && !is_unused &&
        !formula_integer(&given->split, variables, 1, INT64_MAX, &inner, error))
        return false;
    if (whole % inner)
        return fail(error, ERROR_INPUT, "%s: %" PRId64 " does not divide the first size, %" PRId64,
                    given->split.place, inner, whole);
    memmove(shape->sizes + 1, shape->sizes, shape->rank++ * sizeof *shape->sizes);
    shape->sizes[0] = whole / inner;
    shape->sizes[1] = inner;
    return true;
}

static bool check_span(const Tensor *tensor, const Layout *layout, int64_t size, Error *error) {
    double last = (double)layout->offset;
    for (size_t i = 0; i < layout->shape.rank; i++)
        last += (double)(layout->shape.sizes[i] - 1) * (double)layout->strides[i];
    return last * (double)size < (double)LARGEST_SPAN ||
           fail(error, ERROR_INPUT, "%s: its strides and offset would span more than 64 TiB",
                tensor->place);
}

static bool plan_alignment(const LayoutSpec *given, const Variables *variables, int64_t size,
                           Layout *layout, Error *error) {
    if (!given->alignment.tree)
        return true;
    int64_t start = layout->offset * size, asked;
    if (!formula_integer(&given->alignment, variables, size, FULL_ALIGNMENT, &asked, error))
        return false;
    if (asked & (asked - 1))
        return fail(error, ERROR_INPUT, "%s: %" PRId64 " is not a power of two",
                    given->alignment.place, asked);
    layout->alignment = asked;
    return start % asked == 0 ||
           fail(error, ERROR_INPUT,
                "%s: %" PRId64 " bytes is not a multiple of the alignment, %" PRId64,
                given->offset.place, start, asked);
}

bool layout_plan(const Tensor *tensor, const Variables *variables, const Extent *shape,
                 ElementType type, bool is_unused, Layout *layout, Error *error) {
    const LayoutSpec *given = &tensor->layout;
    Extent split = *shape;
    if (given->is_split && !split_first_size(given, variables, is_unused, &split, error))
        return false;
    *layout = layout_dense(&split);
    if (is_unused)
        return true;
    for (size_t i = 0; i < given->strides.count; i++)
        if (!formula_integer(&given->strides.items[i], variables, 0, LARGEST_SPAN,
                             &layout->strides[i], error))
            return false;
    return (!given->offset.tree ||
            formula_integer(&given->offset, variables, 0, LARGEST_SPAN, &layout->offset, error)) &&
           check_span(tensor, layout, type_size(type), error) &&
           plan_alignment(given, variables, type_size(type), layout, error);
}

int64_t layout_span(const Layout *layout) {
    if (is_empty(layout))
        return 0;
    int64_t span = 1;
    for (size_t i = 0; i < layout->shape.rank; i++)
        span += (layout->shape.sizes[i] - 1) * layout->strides[i];
    return span;
}

bool layout_is_dense(const Layout *layout) {
    Layout dense = layout_dense(&layout->shape);
    for (size_t i = 0; i < layout->shape.rank; i++)
        if (layout->shape.sizes[i] > 1 && layout->strides[i] != dense.strides[i])
            return is_empty(layout);
    return true;
}

// Elements are apart if each stride steps over all the dimensions whose strides are no larger.
bool layout_may_overlap(const Layout *layout) {
    const int64_t *sizes = layout->shape.sizes, *strides = layout->strides;
    for (size_t i = 0; !is_empty(layout) && i < layout->shape.rank; i++) {
        int64_t inner = 1;
        for (size_t j = 0; j < layout->shape.rank; j++)
            inner += j != i && strides[j] <= strides[i] ? (sizes[j] - 1) * strides[j] : 0;
        if (sizes[i] > 1 && strides[i] < inner)
            return true;
    }
    return false;
}

void layout_split_again(Layout *layout, int64_t inner) {
    layout->shape.sizes[0] = layout->shape.sizes[1] / inner;
    layout->shape.sizes[1] = inner;
    layout->strides[0] = inner * layout->strides[1];
}

static int64_t small_factor(int64_t size) {
    for (int64_t factor = 2; factor < 100 && factor < size; factor++)
        if (size % factor == 0)
            return factor;
    return 1;
}

// The free dimensions go outside the others, in reverse order and with gaps. Each stride changes by
// an odd multiple of the alignment, so that rows are no better aligned than the spec asks.
Layout layout_loosened(const Layout *layout, const Tensor *tensor, ElementType type, int variant) {
    Layout loose = *layout;
    int64_t *sizes = loose.shape.sizes, *strides = loose.strides;
    uint32_t free = tensor->layout.free_strides;
    if (!free || is_empty(layout))
        return loose;
    if (layout_split_is_free(&tensor->layout))
        layout_split_again(&loose, small_factor(sizes[1]));
    int64_t step = layout->alignment / type_size(type), span = 1;
    for (size_t i = 0; i < loose.shape.rank; i++)
        span += free >> i & 1 ? 0 : (sizes[i] - 1) * strides[i];
    int64_t gap = 1 + 2 * step * variant;
    for (size_t i = 0; i < loose.shape.rank; i++) {
        if (!(free >> i & 1))
            continue;
        int64_t least = span + gap, period = 2 * step;
        strides[i] = least + ((strides[i] + step - least) % period + period) % period;
        span += (sizes[i] - 1) * strides[i];
        gap = 1;
    }
    return loose;
}

json_t *layout_to_json(const Layout *layout) {
    size_t rank = layout->shape.rank;
    return json_pack("{so so sI}", "shape", sizes_to_json(layout->shape.sizes, rank), "strides",
                     sizes_to_json(layout->strides, rank), "offset", (json_int_t)layout->offset);
}
