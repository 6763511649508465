#include "core/formats/spec/layouts.h"

#include "core/spec/types.h"

static size_t layout_rank(const Tensor *tensor) {
    return tensor->shape.count + tensor->layout.is_split;
}

static bool read_dimension(Node node, size_t rank, size_t *dimension) {
    json_int_t number = json_integer_value(node.json);
    *dimension = (size_t)number;
    return (json_is_integer(node.json) && number >= 0 && *dimension < rank) ||
           node_fail(node, "expected the number of a dimension, from 0 to %zu", rank - 1);
}

static bool read_split(Reader *reader, Node node, Tensor *tensor) {
    if (!node.json)
        return true;
    if (reader->spec->arrays)
        return node_fail(node, "is not for Python kernels; give the shape both dimensions");
    if (!tensor->shape.count || tensor->shape.count == MOST_DIMENSIONS)
        return node_fail(node, "needs a shape of 1 to %d dimensions", MOST_DIMENSIONS - 1);
    tensor->layout.is_split = true;
    return (json_is_string(node.json) && string_equal(json_string_value(node.json), "free")) ||
           read_formula(reader, node, NEEDS_SHAPE, &tensor->layout.split);
}

static bool read_strides(Reader *reader, Node node, Tensor *tensor) {
    Formulas *strides = &tensor->layout.strides;
    return !node.json ||
           (read_formulas(reader, node, NEEDS_SHAPE, MOST_DIMENSIONS, strides) &&
            (strides->count == layout_rank(tensor) ||
             node_fail(node, "needs %zu item%s, %s", layout_rank(tensor),
                       plural(layout_rank(tensor)),
                       tensor->layout.is_split ? "one more than the shape, which is split"
                                               : "like the shape")));
}

static bool read_free_strides(Node list, Tensor *tensor) {
    LayoutSpec *layout = &tensor->layout;
    if (list.json && !node_is_array(list))
        return false;
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        size_t dimension;
        if (!read_dimension(node_item(list, i), layout_rank(tensor), &dimension))
            return false;
        layout->free_strides |= 1U << dimension;
    }
    if (layout->free_strides && !layout->alignment.tree)
        return node_fail(list, "needs \"alignment\", the bytes by which a stride may change");
    return !layout->free_strides || !layout->buffer ||
           node_fail(list, "a tensor in a shared \"buffer\" has a fixed layout");
}

bool read_layout(Reader *reader, Node node, Tensor *tensor) {
    LayoutSpec *layout = &tensor->layout;
    for (const char *const *key = NAMES("strides", "offset", "buffer", "alignment", "free_strides");
         *key; key++)
        if (tensor_is_private(tensor) && json_object_get(node.json, *key))
            return node_fail(node_member(node, *key),
                             "is only for input, output and inout tensors");
    Node buffer = node_member(node, "buffer"), split = node_member(node, "split");
    if (buffer.json &&
        !(node_string(buffer, &layout->buffer) && read_identifier(buffer, layout->buffer)))
        return false;
    if (buffer.json && type_is_tuned(&tensor->type))
        return node_fail(buffer, "a tensor whose type depends on a parameter cannot share one");
    if (buffer.json && tensor->written.count)
        return node_fail(buffer, "cannot go with \"written\"; describe the padding by \"strides\"");
    if (!read_split(reader, split, tensor) ||
        !read_strides(reader, node_member(node, "strides"), tensor) ||
        !read_optional_formula(reader, node_member(node, "offset"), NEEDS_SHAPE, &layout->offset) ||
        !read_optional_formula(reader, node_member(node, "alignment"), NEEDS_SHAPE,
                               &layout->alignment) ||
        !read_free_strides(node_member(node, "free_strides"), tensor))
        return false;
    return !layout_split_is_free(layout) || (layout->free_strides & 3) == 3 ||
           node_fail(split, "a free split needs 0 and 1 among \"free_strides\"");
}

bool read_layout_argument(Reader *reader, Node node, unsigned allowed, Argument *argument) {
    const Spec *spec = reader->spec;
    bool is_stride = string_equal(node.key, "stride");
    *argument = (Argument){ARGUMENT_SCALAR, .type = TYPE_I64,
                           .form = is_stride ? SCALAR_STRIDE : SCALAR_SPLIT};
    if (is_stride && json_array_size(node.json) != 2)
        return node_fail(node, "expected a tensor and a dimension, as in [\"x\", 0]");
    if (!read_choice(reader, is_stride ? node_item(node, 0) : node, allowed, "tensor",
                     spec->tensor_names, &argument->tensor))
        return false;
    const Tensor *tensor =
        argument->tensor.formula.tree ? NULL : &spec->tensors[argument->tensor.index];
    if (is_stride)
        return read_dimension(node_item(node, 1), tensor ? layout_rank(tensor) : MOST_DIMENSIONS,
                              &argument->dimension);
    return !tensor || tensor->layout.is_split ||
           node_fail(node, "\"%s\" has no \"split\"", tensor->name);
}
