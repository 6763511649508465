// The tensors of a spec: their types, shapes and fills, and the tensor maps over them.
#include <stdlib.h>

#include "core/formats/spec/layouts.h"
#include "core/spec/rules.h"
#include "core/spec/types.h"

static bool optional_number(Node object, const char *key, double *number) {
    Node member = node_member(object, key);
    return !member.json || node_number(member, number);
}

static bool optional_positive(Node object, const char *key, double *number) {
    return optional_number(object, key, number) &&
           (*number > 0 || node_fail(node_member(object, key), "must be above zero"));
}

// `options` is the fill itself when that is only a name, and then has no members.
static bool read_distribution(Node name, Node options, Fill *fill) {
    static const char *const names[] = {"normal",    "uniform", "laplace", "student_t",
                                        "lognormal", "zeros",   "ones",    NULL};
    Distribution *from = &fill->distribution;
    int choice;
    if (!node_choice(name, "distribution", names, &choice))
        return false;
    if (choice >= DISTRIBUTION_CONSTANT) {
        *from = (Distribution){DISTRIBUTION_CONSTANT, .offset = choice - DISTRIBUTION_CONSTANT};
        return !json_is_object(options.json) || node_is_object(options, NAMES("distribution"));
    }
    *from = (Distribution){(DistributionKind)choice, .scale = 1,
                           .shape = choice == DISTRIBUTION_STUDENT_T ? 3 : 1};
    const char *const *keys[] = {
        NAMES("distribution", "mean", "scale"), NAMES("distribution", "low", "high"),
        NAMES("distribution", "mean", "scale"), NAMES("distribution", "mean", "scale", "degrees"),
        NAMES("distribution", "scale", "sigma")};
    if (json_is_object(options.json) && !node_is_object(options, keys[choice]))
        return false;
    if (choice != DISTRIBUTION_UNIFORM)
        return optional_number(options, "mean", &from->offset) &&
               optional_positive(options, "scale", &from->scale) &&
               optional_positive(options, "degrees", &from->shape) &&
               optional_positive(options, "sigma", &from->shape);
    double high = INFINITY;
    if (!optional_number(options, "low", &from->offset) || !optional_number(options, "high", &high))
        return false;
    fill->usual_high = isinf(high);
    from->scale = high - from->offset;
    return from->scale > 0 || node_fail(options, "\"high\" must be above \"low\"");
}

static bool read_fill_formula(const Reader *reader, Node node, Fill *fill) {
    Reader own = reader_fork(reader);
    bool read = reader_bind_local(&own, node, "i", SLOT_INDEX, 0) &&
                read_formula(&own, node, NEEDS_SHAPE | NEEDS_INFINITY, &fill->formula);
    free(own.bindings);
    return read;
}

static bool read_raw_type(Node node, Fill *fill) {
    fill->is_raw = node.json;
    return !node.json || read_type_name(node, &fill->raw_type);
}

static bool read_fill(Reader *reader, Node node, Tensor *tensor) {
    Fill *fill = &tensor->fill;
    if (!tensor_is_filled(tensor))
        return !node.json || node_fail(node, "only input and inout tensors are filled");
    fill->distribution = (Distribution){DISTRIBUTION_NORMAL, .scale = 1};
    fill->is_given = node.json;
    if (!node.json)
        return true;
    if (json_is_number(node.json)) {
        fill->distribution =
            (Distribution){DISTRIBUTION_CONSTANT, .offset = json_number_value(node.json)};
        return true;
    }
    if (!json_is_object(node.json))
        return read_distribution(node, node, fill);
    Node file = node_member(node, "file"), key = node_member(node, "key");
    Node repeat = node_member(node, "repeat"), formula = node_member(node, "formula");
    if (formula.json)
        return node_is_object(node, NAMES("formula")) && read_fill_formula(reader, formula, fill);
    if (file.json)
        return node_is_object(node, NAMES("file", "key", "repeat", "raw")) &&
               read_raw_type(node_member(node, "raw"), fill) && node_string(file, &fill->file) &&
               (!key.json || node_string(key, &fill->key)) &&
               (!repeat.json || node_bool(repeat, &fill->repeat));
    return node_is_object(node, NAMES("distribution", "file", "formula", "mean", "scale", "low",
                                      "high", "degrees", "sigma")) &&
           read_distribution(node_member(node, "distribution"), node, fill);
}

static bool read_varied(Node node, Tensor *tensor) {
    bool varied;
    if (!node.json)
        return true;
    if (!tensor_is_filled(tensor))
        return node_fail(node, "is only for input and inout tensors");
    if (!node_bool(node, &varied))
        return false;
    tensor->fill.varied = varied ? VARIED_ALWAYS : VARIED_NEVER;
    return true;
}

static bool read_written(Reader *reader, Node node, Tensor *tensor) {
    if (!node.json)
        return true;
    if (!tensor_is_result(tensor))
        return node_fail(node, "only output and inout tensors have a written part");
    if (!read_formulas(reader, node, NEEDS_SHAPE, MOST_DIMENSIONS, &tensor->written))
        return false;
    return tensor->written.count == tensor->shape.count ||
           node_fail(node, "needs %zu items, like the shape", tensor->shape.count);
}

static bool read_tensor(Reader *reader, Node node, Tensor *tensor) {
    int role;
    if (!read_identifier(node, node.key) ||
        !node_is_object(node, NAMES("type", "shape", "role", "fill", "written", "expected",
                                    "varied", "max_error", "compare", "constant", "when", "strides",
                                    "offset", "buffer", "alignment", "free_strides", "split")) ||
        !read_type_choice(reader, node_member(node, "type"), NEEDS_SHAPE | MAY_USE_PARAMETERS,
                          &tensor->type) ||
        !node_choice(node_member(node, "role"), "role",
                     NAMES("input", "output", "inout", "scratch", "table", "prepared"), &role))
        return false;
    tensor->name = node.key;
    tensor->place = node_place(node);
    tensor->role = (Role)role;
    tensor->reference_type = tensor->type;
    if (role == ROLE_SETUP_OUTPUT && !check_setup_output(reader->spec, node, tensor))
        return false;
    Node when = node_member(node, "when");
    if (role == ROLE_SETUP_OUTPUT && when.json)
        return node_fail(when,
                         "a table exists only if a launch takes it; put \"when\" on its launches");
    unsigned allowed = tensor_is_private(tensor) ? MAY_USE_ALL : NEEDS_SHAPE;
    return read_optional_formula(reader, when, allowed, &tensor->when) &&
           read_formulas(reader, node_member(node, "shape"), allowed, MOST_DIMENSIONS,
                         &tensor->shape) &&
           read_written(reader, node_member(node, "written"), tensor) &&
           read_layout(reader, node, tensor) &&
           read_fill(reader, node_member(node, "fill"), tensor) &&
           read_varied(node_member(node, "varied"), tensor);
}

static bool read_result_name(Reader *reader, Node node, const char *name, size_t *index) {
    const Spec *spec = reader->spec;
    int found = names_find(spec->tensor_names, name);
    if (found < 0) {
        error_unknown_name(reader->error, "tensor", name, spec->tensor_names);
        return node_fail_within(node);
    }
    *index = (size_t)found;
    return tensor_is_result(&spec->tensors[found]) ||
           node_fail(node, "\"%s\" is not an output or inout tensor", name);
}

static bool read_tensor_map(Reader *reader, Node node, TensorMap *map) {
    const Spec *spec = reader->spec;
    Node tensor = node_member(node, "tensor"), box = node_member(node, "box");
    map->name = node.key;
    if (!spec->traits->has_tensor_maps)
        return node_fail(node, "only CUDA kernels have tensor maps");
    if (names_find(spec->tensor_names, node.key) >= 0)
        return node_fail(node, "a tensor has the same name");
    if (!read_identifier(node, node.key) ||
        !node_is_object(node, NAMES("tensor", "box", "swizzle")) ||
        !read_choice(reader, tensor, MAY_USE_ALL, "tensor", spec->tensor_names, &map->tensor) ||
        !read_formulas(reader, box, MAY_USE_ALL, 5, &map->box))
        return false;
    if (!map->tensor.formula.tree &&
        !rule_on_box(map, &spec->tensors[map->tensor.index], reader->error))
        return node_fail_within(box);
    return read_optional_formula(reader, node_member(node, "swizzle"), MAY_USE_ALL, &map->swizzle);
}

static bool read_reference_types(Reader *reader, Node types) {
    if (types.json && !node_is_object(types, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(types.json); i++) {
        Node member = node_member_at(types, i);
        int found = names_find(reader->spec->tensor_names, member.key);
        size_t index = (size_t)found;
        bool is_tuned = found >= 0 && type_is_tuned(&reader->spec->tensors[index].type);
        if (!(is_tuned || read_result_name(reader, member, member.key, &index)) ||
            !read_type_choice(reader, member, NEEDS_SHAPE,
                              &reader->spec->tensors[index].reference_type))
            return false;
    }
    return true;
}

// Adds the tensor "sample_rows", through which the reference learns which rows to compute.
static bool read_sampling(Reader *reader, Node node) {
    Spec *spec = reader->spec;
    Node tensor = node_member(node, "tensor"), rows = node_member(node, "rows");
    const char *name;
    if (!node.json)
        return true;
    if (!node_is_object(node, NAMES("tensor", "rows")) || !node_string(tensor, &name) ||
        !read_result_name(reader, tensor, name, &spec->sampling.output))
        return false;
    const Tensor *output = &spec->tensors[spec->sampling.output];
    if (output->role != ROLE_OUTPUT || output->shape.count < 2 || output->written.count)
        return node_fail(tensor, "must be an unpadded output of two or more dimensions");
    if (output->when.tree)
        return node_fail(tensor, "a sampled output cannot have \"when\"");
    json_int_t count = json_integer_value(rows.json);
    if (count < 2 || count > 1 << 20)
        return node_fail(rows, "expected an integer from 2 to %d", 1 << 20);
    if (names_find(spec->tensor_names, "sample_rows") >= 0)
        return node_fail(node, "needs the tensor name \"sample_rows\" for itself");
    spec->sampling.rows = (size_t)count;
    spec->sampling.row_list = spec->tensor_count++;
    Tensor *list = &spec->tensors[spec->sampling.row_list];
    *list = (Tensor){"sample_rows",       node_place(node),   {.index = TYPE_I64},
                     {.index = TYPE_I64}, .role = ROLE_INPUT, .fill.is_given = true};
    spec->tensor_names[spec->sampling.row_list] = list->name;
    return read_formulas(reader, rows, 0, 1, &list->shape);
}

static bool check_plain_types(Reader *reader) {
    const Spec *spec = reader->spec;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (!tensor->type.formula.tree && !tensor->reference_type.formula.tree &&
            !rule_on_types(spec, i, (ElementType)tensor->type.index,
                           (ElementType)tensor->reference_type.index, reader->error))
            return fail_within(reader->error, "%s", tensor->place);
    }
    return true;
}

// Set-up is either run once, for tables that hold for any inputs, or for each set of inputs.
static bool check_setup_roles(const Spec *spec, Node tensors) {
    unsigned roles = 0;
    for (size_t i = 0; i < spec->tensor_count; i++)
        roles |= 1U << spec->tensors[i].role;
    return !(roles >> ROLE_SETUP_OUTPUT & roles >> ROLE_PREPARED & 1) ||
           node_fail(tensors, "a spec cannot have both tables and prepared tensors; give them all "
                              "the role \"prepared\"");
}

bool read_tensors(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node tensors = node_member(root, "tensors"), maps = node_member(root, "tensor_maps");
    if (!node_is_object(tensors, NULL) || (maps.json && !node_is_object(maps, NULL)))
        return false;
    if (json_object_size(tensors.json) >= MOST_TENSORS ||
        json_object_size(maps.json) > MOST_TENSORS)
        return node_fail(tensors, "there may be at most %d tensors, and as many maps",
                         MOST_TENSORS - 1);
    READER_ARRAY(reader, spec->tensors, MOST_TENSORS);
    bool has_result = false;
    for (size_t i = 0; i < json_object_size(tensors.json); i++, spec->tensor_count++) {
        if (!read_tensor(reader, node_member_at(tensors, i), &spec->tensors[i]))
            return false;
        spec->tensor_names[i] = spec->tensors[i].name;
        has_result |= tensor_is_result(&spec->tensors[i]);
    }
    if (!has_result)
        return node_fail(tensors, "needs an output or inout tensor to check");

    spec->tensor_map_count = json_object_size(maps.json);
    READER_ARRAY(reader, spec->tensor_maps, spec->tensor_map_count);
    for (size_t i = 0; i < spec->tensor_map_count; i++)
        if (!read_tensor_map(reader, node_member_at(maps, i), &spec->tensor_maps[i]))
            return false;
    Node reference = node_member(root, "reference");
    return check_setup_roles(spec, tensors) && read_answers(spec, root) &&
           read_reference_types(reader, node_member(reference, "types")) &&
           read_sampling(reader, node_member(reference, "sample")) && check_plain_types(reader);
}
