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
    Node backward = node_member(root, "backward");
    if (backward.json && !(node_string(backward, &unused) && read_identifier(backward, unused)))
        return false;
    Node name = node_member(root, "name"), description = node_member(root, "description");
    spec->description = "";
    return node_string(name, &spec->name) && read_identifier(name, spec->name) &&
           (!description.json || node_string(description, &spec->description)) &&
           read_language(spec, root);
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
           read_previews(reader, root);
}
