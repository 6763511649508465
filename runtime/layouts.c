#include "runtime/layouts.h"

#include <inttypes.h>

// The dimensions that stand for the spec's first, merged where their strides allow.
typedef struct {
    int64_t sizes[2], strides[2]; // of the first two that are left
    size_t count;
} Leading;

static int64_t item_at(const json_t *given, const char *key, size_t index) {
    return json_integer_value(json_array_get(json_object_get(given, key), index));
}

static size_t extra_dimensions(const Tensor *tensor, const json_t *given) {
    return json_array_size(json_object_get(given, "shape")) - tensor->shape.count;
}

static Leading merge_leading(const Tensor *tensor, const json_t *given) {
    Leading leading = {0};
    for (size_t i = 0; i <= extra_dimensions(tensor, given) && leading.count <= 2; i++) {
        int64_t size = item_at(given, "shape", i), stride = item_at(given, "strides", i);
        if (size <= 1)
            continue;
        if (leading.count && leading.strides[leading.count - 1] == size * stride)
            size *= leading.sizes[--leading.count];
        if (leading.count < 2) {
            leading.sizes[leading.count] = size;
            leading.strides[leading.count] = stride;
        }
        leading.count++;
    }
    return leading;
}

bool layout_given_stride(const Tensor *tensor, const json_t *given, size_t dimension,
                         int64_t *stride) {
    if (!json_object_get(given, "strides"))
        return false;
    if (!dimension) {
        Leading leading = merge_leading(tensor, given);
        *stride = leading.strides[0];
        return leading.count == 1;
    }
    size_t own = dimension + extra_dimensions(tensor, given);
    *stride = item_at(given, "strides", own);
    return item_at(given, "shape", own) > 1;
}

// False if the first dimension would need more strides than the layout has for it.
static bool take_leading(const Tensor *tensor, const json_t *given, Layout *planned, Layout *own) {
    Leading leading = merge_leading(tensor, given);
    if (leading.count == 2 && layout_split_is_free(&tensor->layout))
        layout_split_again(planned, leading.sizes[1]);
    *own = *planned;
    if (!tensor->layout.is_split) {
        own->strides[0] = leading.strides[0];
        return leading.count <= 1;
    }
    own->strides[1] = leading.strides[leading.count == 2];
    own->strides[0] = leading.strides[0] * (leading.count == 2 ? 1 : own->shape.sizes[1]);
    return leading.count < 2 || (leading.count == 2 && leading.sizes[1] == own->shape.sizes[1]);
}

static bool refuse(const Tensor *tensor, const Layout *planned, const json_t *given,
                   const char *why, Error *error) {
    AUTO_FREE char *strides = json_to_line(json_object_get(given, "strides"));
    AUTO_TEXT Text advice = {0};
    if (layout_is_dense(planned))
        text_printf(&advice, "pass %s.contiguous()%s", tensor->name,
                    tensor->layout.free_strides ? "" : ", or give the spec \"strides\"");
    else
        text_add(&advice, "pass a tensor with the spec's strides, or tune a spec with these");
    return fail(error, ERROR_INPUT, "%s has the strides %s, but %s; %s", tensor->name, strides, why,
                advice.bytes);
}

// NULL if the stride is allowed. The caller frees the text.
static char *object_to_stride(const Tensor *tensor, const TensorPlan *plan, const Layout *planned,
                              size_t axis, int64_t stride) {
    int64_t wanted = planned->strides[axis], step = planned->alignment / type_size(plan->type);
    long long from_end = (long long)axis - (long long)planned->shape.rank;
    if (!(tensor->layout.free_strides >> axis & 1))
        return stride == wanted ? NULL
                                : string_printf("dimension %lld was tuned with the stride %" PRId64,
                                                from_end, wanted);
    if ((stride - wanted) % step == 0)
        return NULL;
    return wanted % step
               ? string_printf("the stride of dimension %lld must be %" PRId64
                               " plus a multiple of %" PRId64,
                               from_end, wanted, step)
               : string_printf("the stride of dimension %lld must be a multiple of %" PRId64,
                               from_end, step);
}

bool layout_accept(Plan *plan, size_t index, const json_t *given, Error *error) {
    const Tensor *tensor = &plan->spec->tensors[index];
    const TensorPlan *tensor_plan = &plan->tensors[index];
    if (!json_object_get(given, "strides") || tensor_plan->is_unused || !tensor_plan->elements ||
        !tensor->shape.count)
        return true;
    Layout planned = tensor_plan->layout, own;
    if (!take_leading(tensor, given, &planned, &own))
        return refuse(
            tensor, &planned, given,
            "the kernel takes its leading dimensions as one, and they are not evenly spaced",
            error);
    for (size_t i = 1; i < tensor->shape.count; i++)
        layout_given_stride(tensor, given, i, &own.strides[i + tensor->layout.is_split]);
    for (size_t i = 0; i < own.shape.rank; i++) {
        if (own.shape.sizes[i] == 1)
            own.strides[i] = planned.strides[i];
        AUTO_FREE char *why = object_to_stride(tensor, tensor_plan, &planned, i, own.strides[i]);
        if (why)
            return refuse(tensor, &planned, given, why, error);
    }
    if (tensor_is_result(tensor) && layout_may_overlap(&own) && !layout_may_overlap(&planned))
        return refuse(tensor, &planned, given,
                      "the kernel writes it, so its elements must be apart", error);
    plan_set_layout(plan, index, &own);
    return true;
}
