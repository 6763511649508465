// The top level of a spec.
#include "core/formats/spec/gaps.h"
#include "core/formats/spec/reader.h"

static bool read_identity(Spec *spec, Node root) {
    static const char *const keys[] = {"format",
                                       "name",
                                       "description",
                                       "language",
                                       "source",
                                       "flags",
                                       "include_dirs",
                                       "architectures",
                                       "shapes",
                                       "check_shapes",
                                       "parameters",
                                       "derived",
                                       "constraints",
                                       "default",
                                       "defines",
                                       "tensors",
                                       "tensor_maps",
                                       "launches",
                                       "reference",
                                       "fill",
                                       "max_error",
                                       "approximate",
                                       "flops",
                                       "unordered_sums",
                                       "row_tolerance",
                                       "setup",
                                       "exact_keys",
                                       "bytes",
                                       "previews",
                                       "kernel_tuner_macros",
                                       "$schema",
                                       "build",
                                       "files",
                                       "device",
                                       "arrays",
                                       "argument_groups",
                                       "footprint",
                                       "backward",
                                       "shortlist",
                                       "calls",
                                       "tuning_key",
                                       "stateless",
                                       NULL};
    // A later format has keys that this one would call unknown, so its number comes first.
    Node format = node_member(root, "format");
    if (json_number_value(format.json) > SPEC_FORMAT)
        return node_fail(format, "this tiletune reads format %d; the spec needs a newer one",
                         SPEC_FORMAT);
    if (!node_is_object(root, keys))
        return false;
    if (json_number_value(format.json) != SPEC_FORMAT)
        return node_fail(format, "%sexpected the number %d", format.json ? "" : "missing; ",
                         SPEC_FORMAT);
    Node schema = node_member(root, "$schema");
    const char *unused;
    if (schema.json && !node_string(schema, &unused))
        return false;
    Node name = node_member(root, "name"), description = node_member(root, "description");
    spec->description = "";
    return node_string(name, &spec->name) && read_identifier(name, spec->name) &&
           (!description.json || node_string(description, &spec->description)) &&
           read_language(spec, root);
}

static bool read_kernel_name(Node node) {
    const char *name;
    return node_string(node, &name) && read_identifier(node, name);
}

// Only operators use it, and they take it from the document.
static bool check_backward(const Spec *spec, Node root) {
    Node backward = node_member(root, "backward"), saved = node_member(backward, "saved");
    if (!json_is_object(backward.json))
        return !backward.json || read_kernel_name(backward);
    if (!node_is_object(backward, NAMES("kernel", "saved")) ||
        !read_kernel_name(node_member(backward, "kernel")) ||
        (saved.json && !node_is_object(saved, NULL)))
        return false;
    for (size_t i = 0; i < json_object_size(saved.json); i++) {
        Node output = node_member_at(saved, i);
        const json_t *tensor = json_object_get(node_member(root, "tensors").json, output.key);
        const char *key;
        if (!node_string(output, &key))
            return false;
        if (!json_is_integer(json_object_get(json_array_get(spec->shapes, 0), key)))
            return node_fail(output, "\"%s\" is not a shape key whose values are integers", key);
        if (!string_equal(json_text_at(tensor, "role"), "output") ||
            !string_equal(json_text_at(tensor, "when"), key))
            return node_fail(output, "expected the name of an output whose \"when\" is \"%s\"",
                             key);
    }
    return true;
}

bool read_spec(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    return spec_has_no_gaps(root, spec->text) && read_identity(spec, root) &&
           read_space(reader, root) && read_tensors(reader, root) && check_argument_groups(root) &&
           read_programs(reader, root) && read_judging(reader, root) &&
           read_shortlist(reader, root) && check_unused_argument_groups(reader, root) &&
           read_include_dirs(reader, node_member(root, "include_dirs")) &&
           read_optional_formula(reader, node_member(root, "flops"), NEEDS_SHAPE, &spec->flops) &&
           read_optional_formula(reader, node_member(root, "bytes"), NEEDS_SHAPE, &spec->bytes) &&
           read_optional_formula(reader, node_member(root, "footprint"), MAY_USE_ALL,
                                 &spec->footprint) &&
           read_previews(reader, root) && check_backward(spec, root);
}
