// Results whose right values are known beforehand.
#include "core/formats/spec/reader.h"

static bool agree_on(Node first, Node second, const char *key) {
    const json_t *a = json_object_get(first.json, key), *b = json_object_get(second.json, key);
    return (!a && !b) || json_equal(a, b);
}

bool read_answers(Spec *spec, Node root) {
    Node tensors = node_member(root, "tensors");
    for (size_t i = 0; i < json_object_size(tensors.json); i++) {
        Node result = node_member_at(tensors, i), node = node_member(result, "expected");
        int index;
        if (!node.json)
            continue;
        if (!node_choice(node, "tensor", spec->tensor_names, &index))
            return false;
        Node answer = node_member_at(tensors, (size_t)index);
        if (!tensor_is_result(&spec->tensors[i]))
            return node_fail(node, "only output and inout tensors have expected values");
        if (json_is_object(json_object_get(root.json, "reference")))
            return node_fail(node, "needs \"reference\": \"default\", since a reference program "
                                   "computes every result");
        if (spec->tensors[index].role != ROLE_INPUT || !agree_on(result, answer, "type") ||
            !agree_on(result, answer, "shape"))
            return node_fail(node, "\"%s\" must be an input with the same type and shape",
                             answer.key);
        if (!agree_on(result, answer, "when"))
            return node_fail(node, "\"%s\" must have the same \"when\"", answer.key);
        spec->tensors[i].expected = &spec->tensors[index];
        spec->tensors[index].is_answer = true;
    }
    return true;
}
