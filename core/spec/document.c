// The top level of a spec.
#include "core/spec/gaps.h"
#include "core/spec/reader.h"

static bool read_identity(Spec *spec, Node root) {
    static const char *const keys[] = {
        "format",     "name",         "description",   "language",       "source",
        "flags",      "include_dirs", "architectures", "shapes",         "check_shapes",
        "parameters", "derived",      "constraints",   "default",        "defines",
        "tensors",    "tensor_maps",  "launches",      "reference",      "fill",
        "max_error",  "approximate",  "flops",         "unordered_sums", "row_tolerance",
        "setup",      "exact_keys",   "bytes",         "previews",       "kernel_tuner_macros",
        "$schema",    "build",        "files",         "device",         "arrays",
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

static bool evaluate_budget(Node node, const Spec *spec, const json_t *shape, double *budget) {
    Variables variables = variables_make(spec, NULL, shape, NULL);
    return formula_number(&spec->shape_max_error, &variables, budget, node.document->error) &&
           (*budget >= 0 || node_fail(node, "cannot be negative"));
}

static bool read_budget(Reader *reader, Node node) {
    Spec *spec = reader->spec;
    if (!read_formula(reader, node, NEEDS_SHAPE, &spec->shape_max_error))
        return false;
    for (size_t i = 0; i < json_array_size(spec->shapes); i++)
        if (!evaluate_budget(node, spec, json_array_get(spec->shapes, i), &spec->max_error))
            return false;
    if (spec->shape_max_error.tree->needs & NEEDS_SHAPE)
        spec->max_error = NAN;
    return true;
}

static bool read_judging(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node unordered = node_member(root, "unordered_sums");
    return read_budget(reader, node_member(root, "max_error")) &&
           read_optional_formula(reader, node_member(root, "approximate"), MAY_USE_ALL,
                                 &spec->approximate) &&
           (!unordered.json || node_bool(unordered, &spec->unordered_sums)) &&
           read_optional_formula(reader, node_member(root, "row_tolerance"), MAY_USE_ALL,
                                 &spec->row_tolerance) &&
           read_optional_formula(reader, node_member(root, "flops"), NEEDS_SHAPE, &spec->flops) &&
           read_optional_formula(reader, node_member(root, "bytes"), NEEDS_SHAPE, &spec->bytes);
}

bool read_spec(Reader *reader, Node root) {
    return spec_has_no_gaps(root, reader->spec->text) && read_identity(reader->spec, root) &&
           read_space(reader, root) && read_tensors(reader, root) && read_programs(reader, root) &&
           read_judging(reader, root) && read_previews(reader, root);
}
