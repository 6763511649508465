// The launches of a program: functions, what they take, and their geometry.
#include "core/formats/spec/layouts.h"
#include "core/spec/rules.h"
#include "core/spec/types.h"

enum { LARGEST_ALIGNMENT = 128, DEEPEST_STRUCT = 8 };

static bool read_named_argument(Reader *reader, Node node, Argument *argument) {
    const Spec *spec = reader->spec;
    const char *known[2 * MOST_TENSORS + 1] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++)
        known[i] = spec->tensors[i].name;
    for (size_t i = 0; i < spec->tensor_map_count; i++)
        known[spec->tensor_count + i] = spec->tensor_maps[i].name;
    int choice;
    if (!node_choice(node, "tensor", known, &choice))
        return false;
    size_t index = (size_t)choice;
    *argument = index < spec->tensor_count
                    ? (Argument){ARGUMENT_TENSOR, .tensor = {index, {.place = node_place(node)}}}
                    : (Argument){ARGUMENT_TENSOR_MAP, .map = index - spec->tensor_count};
    return true;
}

static bool is_host_code(const Reader *reader, ProgramKind kind) {
    return gives_host_code(reader->spec->programs[kind].toolchain);
}

static bool check_tensor_argument(Reader *reader, Node node, ProgramKind kind,
                                  const Argument *argument) {
    if (argument->kind == ARGUMENT_TENSOR_MAP && is_host_code(reader, kind))
        return node_fail(node, "host code makes its own tensor maps; pass the tensor");
    if (argument->kind == ARGUMENT_TENSOR_MAP)
        return kind == PROGRAM_KERNEL ||
               node_fail(node, "only the kernel's launches take tensor maps");
    return argument->tensor.formula.tree ||
           rule_on_argument(kind, &reader->spec->tensors[argument->tensor.index], reader->error) ||
           node_fail_within(node);
}

static unsigned allowed_in(ProgramKind kind) {
    if (kind == PROGRAM_KERNEL)
        return MAY_USE_ALL;
    return NEEDS_SHAPE | NEEDS_DEVICE | (kind == PROGRAM_FILL ? NEEDS_SEED : 0);
}

static const Expr none = {.kind = EXPR_CONSTANT, .constant.kind = VALUE_NONE};

static bool read_python_value(Reader *reader, Node node, ProgramKind kind, Argument *argument) {
    if (!reader->spec->arrays)
        return node_fail(node, "only a Python function takes a value of no type; expected a "
                               "tensor's name, or a scalar such as {\"i32\": \"n\"}");
    *argument = (Argument){ARGUMENT_SCALAR, .value = {&none, "None", node_place(node), NULL},
                           .form = SCALAR_VALUE};
    return json_is_null(node.json) ||
           read_formula(reader, node, allowed_in(kind), &argument->value);
}

static bool read_scalar(Reader *reader, Node value, ProgramKind kind, ElementType type,
                        Argument *argument) {
    if (type_is_complex(type))
        return node_fail(value, "pass a complex number as its two parts, or as a struct of them");
    if (type_is_float(type) && type != TYPE_F32 && type != TYPE_F64)
        return node_fail(value, "a scalar is f32, f64, an integer or a bool");
    argument->kind = ARGUMENT_SCALAR;
    argument->type = type;
    return read_formula(reader, value, allowed_in(kind), &argument->value);
}

static bool read_argument(Reader *reader, Node node, ProgramKind kind, Argument *argument) {
    if (json_is_string(node.json))
        return read_named_argument(reader, node, argument) &&
               check_tensor_argument(reader, node, kind, argument);
    if (json_is_null(node.json) || json_is_boolean(node.json) || json_is_number(node.json))
        return read_python_value(reader, node, kind, argument);
    int type = json_object_size(node.json) == 1 ? type_find(node_member_at(node, 0).key) : -1;
    if (type >= 0)
        return read_scalar(reader, node_member_at(node, 0), kind, (ElementType)type, argument);
    if (json_is_object(node.json) &&
        !node_is_object(node,
                        NAMES("f64", "f32", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
                              "bool", "tensor", "value", "stride", "split", "struct", "group")))
        return false;
    if (json_object_size(node.json) != 1)
        return node_fail(node, "expected a tensor's name, or a scalar such as {\"i32\": \"n\"}");
    Node value = node_member_at(node, 0);
    if (string_equal(value.key, "value"))
        return read_python_value(reader, value, kind, argument);
    if (names_find(NAMES("stride", "split"), value.key) >= 0)
        return read_layout_argument(reader, value, allowed_in(kind), argument);
    argument->kind = ARGUMENT_TENSOR;
    return read_choice(reader, value, allowed_in(kind), "tensor", reader->spec->tensor_names,
                       &argument->tensor) &&
           check_tensor_argument(reader, value, kind, argument);
}

bool fail_too_many_arguments(Node node) {
    return node_fail(node, "there are more than %d arguments, counting fields and constants",
                     MOST_ARGUMENTS);
}

static Argument *add_argument(Node node, Launch *launch) {
    if (launch->argument_count < MOST_ARGUMENTS)
        return &launch->arguments[launch->argument_count++];
    fail_too_many_arguments(node);
    return NULL;
}

typedef struct {
    size_t bytes, alignment;
} Layout;

static size_t round_up(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

static bool read_alignment(Node node, size_t *alignment) {
    json_int_t asked = json_integer_value(node.json);
    if (node.json && (asked < 1 || asked > LARGEST_ALIGNMENT || asked & (asked - 1)))
        return node_fail(node, "expected a power of two, up to %d", LARGEST_ALIGNMENT);
    *alignment = node.json ? (size_t)asked : 1;
    return true;
}

// Appends the tuple, and then its items.
static bool read_tuple(Reader *reader, ArgumentNode list, ProgramKind kind, Launch *launch) {
    ArgumentNodes nodes;
    Argument *tuple = add_argument(list.node, launch);
    if (!tuple || !expand_argument_groups(reader, list, &nodes))
        return false;
    *tuple = (Argument){ARGUMENT_SCALAR, .value = {&none, "None", node_place(list.node), NULL},
                        .form = SCALAR_TUPLE, .item_count = nodes.count};
    for (size_t i = 0; i < nodes.count; i++) {
        Node node = nodes.items[i].node;
        if (json_is_array(node.json)) {
            if (!read_tuple(reader, nodes.items[i], kind, launch))
                return false;
            continue;
        }
        if (json_object_get(node.json, "struct"))
            return node_fail(node, "a tuple cannot hold a struct");
        Argument *item = add_argument(node, launch);
        if (!item || !read_argument(reader, node, kind, item))
            return false;
    }
    return true;
}

// Appends the argument, or the fields of the struct, laid out as a C compiler would.
static bool read_fields(Reader *reader, ArgumentNode item, ProgramKind kind, int depth,
                        Launch *launch, Layout *layout) {
    Node node = item.node, fields = node_member(node, "struct");
    if (!fields.json) {
        Argument *argument = add_argument(node, launch);
        if (!argument || !read_argument(reader, node, kind, argument))
            return false;
        layout->bytes = layout->alignment = argument_bytes(argument);
        return !depth || argument->kind != ARGUMENT_TENSOR_MAP ||
               node_fail(node, "a tensor map cannot be a field; pass it by itself");
    }
    bool has_grid = reader->spec->traits->has_grid;
    if (!node_is_object(node, has_grid ? NAMES("struct", "align") : NAMES("struct", "type")))
        return false;
    if (is_host_code(reader, kind))
        return node_fail(fields, "host code makes its own structs; pass the fields one by one");
    if (!node_is_array(fields) || !read_alignment(node_member(node, "align"), &layout->alignment))
        return false;
    if (!json_array_size(fields.json))
        return node_fail(fields, "a struct needs a field");
    if (depth == DEEPEST_STRUCT)
        return node_fail(fields, "structs nest more than %d deep", DEEPEST_STRUCT);
    ArgumentNodes nodes;
    if (!expand_argument_groups(reader, (ArgumentNode){fields, item.visible_groups}, &nodes))
        return false;
    layout->bytes = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        size_t first = launch->argument_count;
        Layout field;
        if (!read_fields(reader, nodes.items[i], kind, depth + 1, launch, &field))
            return false;
        size_t offset = round_up(layout->bytes, field.alignment);
        for (size_t j = first; j < launch->argument_count; j++)
            launch->arguments[j].offset += offset;
        layout->bytes = offset + field.bytes;
        if (field.alignment > layout->alignment)
            layout->alignment = field.alignment;
    }
    layout->bytes = round_up(layout->bytes, layout->alignment);
    return true;
}

// The type is written into C, so it may hold nothing but names and a last star.
static bool read_c_type(Reader *reader, Node node, Operand *operand) {
    const char *text;
    if (!node_string(node, &text))
        return false;
    size_t length = 0;
    while (is_identifier_character(text[length]) || text[length] == ' ')
        length++;
    operand->by_pointer = string_equal(text + length, "*");
    operand->c_type = arena_copy(&reader->spec->arena, text, length);
    return (strspn(text, " ") < length && (operand->by_pointer || !text[length])) ||
           node_fail(node, "expected a type such as \"Params\" or \"struct params *\"");
}

static bool read_operand(Reader *reader, ArgumentNode item, ProgramKind kind, Launch *launch) {
    Node node = item.node;
    size_t first = launch->argument_count;
    Layout layout = {0};
    bool is_tuple = json_is_array(node.json) && reader->spec->arrays;
    if (is_tuple ? !read_tuple(reader, item, kind, launch)
                 : !read_fields(reader, item, kind, 0, launch, &layout))
        return false;
    Operand *operand = &launch->operands[launch->operand_count++];
    *operand = (Operand){first, launch->argument_count - first, layout.bytes,
                         .is_struct = json_object_get(node.json, "struct")};
    return !operand->is_struct || reader->spec->traits->has_grid ||
           read_c_type(reader, node_member(node, "type"), operand);
}

bool read_operands(Reader *reader, ArgumentNode list, ProgramKind kind, Launch *launch) {
    ArgumentNodes nodes;
    if (!expand_argument_groups(reader, list, &nodes))
        return false;
    READER_ARRAY(reader, launch->arguments, MOST_ARGUMENTS);
    READER_ARRAY(reader, launch->operands, MOST_ARGUMENTS);
    for (size_t i = 0; i < nodes.count; i++) {
        if (read_operand(reader, nodes.items[i], kind, launch))
            continue;
        // A group's item may be wrong only in this launch, so the error names both places.
        bool is_from_group = nodes.items[i].visible_groups != list.visible_groups;
        return is_from_group ? node_fail_within(list.node) : false;
    }
    return true;
}

static bool read_cpp_name(Node node, const char *name) {
    int depth = 0;
    bool valid = is_identifier_character(*name) || *name == ':';
    for (const char *next = name; valid && *next; next++) {
        depth += (*next == '<') - (*next == '>');
        valid = depth >= 0 && (is_identifier_character(*next) ||
                               strchr(depth ? ":<>, ()+-*/%&|!=." : ":>", *next));
    }
    return (valid && !depth) ||
           node_fail(node, "\"%s\" is not a name such as scale, ops::scale or scale<float, TILE>",
                     name);
}

static bool read_constants(Reader *reader, Node constants, ProgramKind kind, Launch *launch) {
    if (constants.json && !node_is_object(constants, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(constants.json); i++) {
        Node member = node_member_at(constants, i);
        Argument *argument = add_argument(member, launch);
        int tensor;
        if (!argument || !read_cpp_name(member, member.key) ||
            !node_choice(member, "tensor", reader->spec->tensor_names, &tensor))
            return false;
        *argument = (Argument){
            ARGUMENT_TENSOR, {(size_t)tensor, {.place = node_place(member)}}, .symbol = member.key};
        const Tensor *source = &reader->spec->tensors[tensor];
        if (source->role != ROLE_INPUT && !tensor_is_from_setup(source))
            return node_fail(member, "only an input or a table can be constant");
        const LayoutSpec *layout = &reader->spec->tensors[tensor].layout;
        if (layout->strides.count || layout->free_strides)
            return node_fail(member, "a constant is copied whole, so it cannot have strides");
        if (!check_tensor_argument(reader, member, kind, argument))
            return false;
    }
    return true;
}

static bool read_template(Reader *reader, Node list, ProgramKind kind, Launch *launch) {
    if (list.json && !node_is_array(list))
        return false;
    launch->template_count = json_array_size(list.json);
    if (launch->template_count > MOST_TEMPLATE_ARGUMENTS)
        return node_fail(list, "there are more than %d arguments", MOST_TEMPLATE_ARGUMENTS);
    if (list.json && strchr(launch->function, '<'))
        return node_fail(list, "the function's name has its template arguments already");
    READER_ARRAY(reader, launch->template_arguments, launch->template_count);
    for (size_t i = 0; i < launch->template_count; i++) {
        Formula *formula = &launch->template_arguments[i];
        if (!read_formula(reader, node_item(list, i), allowed_in(kind), formula))
            return false;
        if (formula->tree->kind == EXPR_VARIABLE)
            reader->spec->template_parameters |= formula->tree->parameters;
    }
    return true;
}

static bool read_geometry(Reader *reader, Node node, unsigned allowed, Launch *launch) {
    Node cluster = node_member(node, "cluster");
    return read_formulas(reader, node_member(node, "grid"), allowed, 3, &launch->grid) &&
           read_formulas(reader, node_member(node, "block"), allowed, 3, &launch->block) &&
           (!cluster.json || read_formulas(reader, cluster, allowed, 3, &launch->cluster)) &&
           read_optional_formula(reader, node_member(node, "shared"), allowed, &launch->shared) &&
           read_optional_formula(reader, node_member(node, "dependent_launch"), allowed,
                                 &launch->dependent);
}

static bool read_launch(Reader *reader, Node node, ProgramKind kind, Launch *launch) {
    bool has_grid = reader->spec->traits->has_grid && !is_host_code(reader, kind);
    Node function = node_member(node, "function"), arguments = node_member(node, "arguments");
    if (!node_is_object(node,
                        has_grid ? NAMES("function", "arguments", "when", "grid", "block", "shared",
                                         "cluster", "dependent_launch", "template", "constants")
                                 : NAMES("function", "arguments", "when")) ||
        !node_string(function, &launch->function) ||
        !(has_grid ? read_cpp_name : read_identifier)(function, launch->function) ||
        !node_is_array(arguments) ||
        !read_operands(reader, (ArgumentNode){arguments, MOST_ARGUMENT_GROUPS}, kind, launch))
        return false;
    return read_optional_formula(reader, node_member(node, "when"), allowed_in(kind),
                                 &launch->when) &&
           (!has_grid || (read_geometry(reader, node, allowed_in(kind), launch) &&
                          read_template(reader, node_member(node, "template"), kind, launch) &&
                          read_constants(reader, node_member(node, "constants"), kind, launch)));
}

static bool gives_other_tensor(const Launch *launch, const Argument *constant) {
    for (size_t i = 0; constant->symbol && i < launch->argument_count; i++) {
        const Argument *other = &launch->arguments[i];
        if (other->symbol && string_equal(other->symbol, constant->symbol) &&
            other->tensor.index != constant->tensor.index)
            return true;
    }
    return false;
}

// Constants are all copied before the first launch.
static bool check_constants(const Launches *launches, size_t last, Error *error) {
    const Launch *launch = &launches->items[last];
    for (size_t i = 0; i < launch->argument_count; i++)
        for (size_t earlier = 0; earlier < last; earlier++)
            if (gives_other_tensor(&launches->items[earlier], &launch->arguments[i]))
                return fail(error, ERROR_INPUT, "%s: an earlier launch gives it another tensor",
                            launch->arguments[i].tensor.formula.place);
    return true;
}

bool read_launches(Reader *reader, Node list, ProgramKind kind, Phase phase) {
    Launches *launches = &reader->spec->programs[kind].launches[phase];
    size_t fewest = phase == PHASE_RUN, count = json_array_size(list.json);
    if ((list.json || fewest) && !node_is_array(list))
        return false;
    if (count < fewest || launches->count + count > MOST_LAUNCHES)
        return node_fail(list, "expected %zu to %zu launches", fewest,
                         MOST_LAUNCHES - launches->count);
    if (!launches->items)
        READER_ARRAY(reader, launches->items, MOST_LAUNCHES);
    for (size_t i = 0; i < count; i++, launches->count++)
        if (!read_launch(reader, node_item(list, i), kind, &launches->items[launches->count]) ||
            !check_constants(launches, launches->count, reader->error))
            return false;
    return true;
}
