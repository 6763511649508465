// The arguments of a T1 file, and the right values that it gives for some of them.
#include <stdlib.h>

#include "core/formats/t1/parts.h"

typedef enum { MEMORY_SCALAR, MEMORY_VECTOR, MEMORY_LOCAL, MEMORY_SYMBOL } Memory;
typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_BOTH } Access;
typedef enum { FROM_CONSTANT, FROM_RANDOM, FROM_GENERATOR, FROM_RAW, FROM_SCRIPT, FROM_HDF } Origin;
enum { WIDEST_ALIGNMENT = 16 };

// A vector type is `lanes` elements, and a custom one is that many bytes.
typedef struct {
    ElementType element;
    size_t lanes;
    bool is_custom;
} Type;

static bool read_type(Node argument, Type *type) {
    static const char *const names[] = {"half",   "float",  "double", "bool",  "int8",
                                        "int16",  "int32",  "int64",  "uint8", "uint16",
                                        "uint32", "uint64", "custom", NULL};
    static const ElementType elements[] = {TYPE_F16, TYPE_F32, TYPE_F64, TYPE_U8, TYPE_I8,
                                           TYPE_I16, TYPE_I32, TYPE_I64, TYPE_U8, TYPE_U16,
                                           TYPE_U32, TYPE_U64, TYPE_U8};
    Node node = node_member(argument, "Type"), bytes = node_member(argument, "TypeSize");
    const char *name;
    if (!node_string(node, &name))
        return false;
    for (size_t i = 0; type_is_float(elements[i]); i++) {
        int power = string_starts_with(name, names[i])
                        ? names_find(NAMES("", "2", "4", "8", "16"), name + strlen(names[i]))
                        : -1;
        if (power >= 0) {
            *type = (Type){elements[i], .lanes = (size_t)1 << power};
            return true;
        }
    }
    int choice;
    if (!node_choice(node, "type", names, &choice))
        return false;
    *type = (Type){elements[choice], 1, string_equal(name, "custom")};
    if (!type->is_custom)
        return true;
    type->lanes = (size_t)json_integer_value(bytes.json);
    return (type->lanes >= 1 && type->lanes <= INT32_MAX) ||
           node_fail(bytes, "a custom type needs its size in bytes");
}

static bool read_origin(Node argument, Origin *origin) {
    Node node = node_member(argument, "FillType");
    int choice = FROM_CONSTANT;
    if (node.json &&
        !node_choice(node, "fill type",
                     NAMES("Constant", "Random", "Generator", "BinaryRaw", "Script", "BinaryHDF"),
                     &choice))
        return false;
    *origin = (Origin)choice;
    return choice < FROM_SCRIPT ||
           node_fail(node,
                     "%s is not supported; save the values as they lie in memory, and use "
                     "BinaryRaw",
                     json_string_value(node.json));
}

static json_t *read_fill_value(Node argument, json_int_t if_absent) {
    Node node = node_member(argument, "FillValue");
    double unused;
    if (!node.json || json_is_boolean(node.json))
        return json_integer(node.json ? json_is_true(node.json) : if_absent);
    return node_number(node, &unused) ? json_incref(node.json) : NULL;
}

static json_t *read_fill(Translation *t1, Node argument, Type type) {
    Node source = node_member(argument, "DataSource");
    Origin origin;
    if (!read_origin(argument, &origin))
        return NULL;
    if (origin == FROM_RAW)
        return json_pack("{so ss}", "file", t1_find_file(source), "raw", type_names[type.element]);
    json_auto_t *value = read_fill_value(argument, origin == FROM_RANDOM);
    if (!value)
        return NULL;
    if (type.is_custom && (origin != FROM_CONSTANT || json_number_value(value) != 0)) {
        node_error(argument, "a custom type can be filled only with zeros, or from BinaryRaw");
        return NULL;
    }
    if (origin == FROM_GENERATOR)
        return json_pack("{so}", "formula", t1_generator(t1, source, type.lanes));
    if (origin == FROM_RANDOM && t1->is_kernel_tuners)
        return json_string("normal");
    if (origin == FROM_CONSTANT || json_number_value(value) == 0)
        return json_incref(value);
    bool rises = json_number_value(value) > 0;
    return json_pack("{ss sO si}", "distribution", "uniform", rises ? "high" : "low", value,
                     rises ? "low" : "high", 0);
}

// The size, times a factor.
static json_t *read_size(Translation *t1, Node argument, unsigned allowed, size_t factor) {
    json_auto_t *size = t1_expression(t1, node_member(argument, "Size"), allowed);
    if (!size || factor == 1)
        return json_incref(size);
    AUTO_TEXT Text product = {0};
    text_add_operand(&product, size);
    return json_sprintf("%s * %zu", product.bytes, factor);
}

static void pass(Translation *t1, json_t *operand) {
    json_array_append_new(json_object_get(t1->launch, "arguments"), operand);
}

static bool add_scalar(Translation *t1, Node argument, Type type) {
    Origin origin;
    if (type.is_custom || type.element == TYPE_F16)
        return node_fail(node_member(argument, "Type"), "a scalar of type %s is not supported",
                         json_text_at(argument.json, "Type"));
    if (!read_origin(argument, &origin))
        return false;
    if (origin != FROM_CONSTANT || !json_object_get(argument.json, "FillValue"))
        return node_fail(argument, "a scalar needs a FillValue, and no FillType but Constant");
    json_auto_t *scalar = json_pack("{so}", type_names[type.element], read_fill_value(argument, 0));
    if (!scalar)
        return false;
    json_auto_t *fields = json_array();
    for (size_t i = 0; i < type.lanes; i++)
        json_array_append(fields, scalar);
    int bytes = (int)(type.lanes * (size_t)type_size(type.element));
    pass(t1, type.lanes == 1 ? json_incref(scalar)
                             : json_pack("{sO si}", "struct", fields, "align",
                                         bytes < WIDEST_ALIGNMENT ? bytes : WIDEST_ALIGNMENT));
    return true;
}

// CUDA takes no such argument: it is the launch's dynamic shared memory.
static bool add_local(Translation *t1, Node argument, Type type) {
    json_auto_t *bytes =
        read_size(t1, argument, MAY_USE_ALL, type.lanes * (size_t)type_size(type.element));
    const json_t *earlier = json_object_get(t1->launch, "shared");
    if (!bytes)
        return false;
    AUTO_TEXT Text sum = {0};
    if (earlier)
        text_add_operand(&sum, earlier);
    text_separate(&sum, " + ");
    text_add_operand(&sum, bytes);
    json_object_set_new(t1->launch, "shared", json_string(sum.bytes));
    return true;
}

// Takes the tensor's reference. Returns its name, which stays the JSON's, or NULL.
static const char *add_tensor(Translation *t1, Node named, const char *wanted, json_t *tensor) {
    AUTO_FREE char *name = string_to_identifier(wanted, "_");
    json_auto_t *owned = tensor;
    if (json_object_get(t1->tensors, name))
        node_error(named, "the name \"%s\" is taken", name);
    else if (json_object_size(t1->tensors) == MOST_TENSORS - 1)
        node_error(named, "there are more than %d vectors", MOST_TENSORS - 1);
    else if (json_object_set(t1->tensors, name, owned) == 0)
        return json_object_iter_key(json_object_iter_at(t1->tensors, name));
    return NULL;
}

static bool read_access(Node argument, bool is_constant, Access *access) {
    Node node = node_member(argument, "AccessType");
    const json_t *output = json_object_get(argument.json, "Output");
    int choice = is_constant ? ACCESS_READ : ACCESS_BOTH;
    if (node.json &&
        !node_choice(node, "access type", NAMES("ReadOnly", "WriteOnly", "ReadWrite"), &choice))
        return false;
    bool is_output = json_is_true(output) || json_number_value(output) != 0;
    *access = is_output && choice == ACCESS_READ ? ACCESS_BOTH : (Access)choice;
    return !is_constant || *access == ACCESS_READ ||
           node_fail(argument, "constant memory can only be ReadOnly");
}

static bool add_vector(Translation *t1, Node argument, size_t index, Type type, Memory memory) {
    Node named = node_member(argument, "Name");
    bool is_constant =
        memory == MEMORY_SYMBOL || string_equal(json_text_at(argument.json, "MemType"), "Constant");
    AUTO_FREE char *numbered = string_printf("argument_%zu", index);
    const char *name = numbered;
    Access access;
    if (((named.json || is_constant) && !node_string(named, &name)) ||
        !read_access(argument, is_constant, &access))
        return false;
    if (type.is_custom && access != ACCESS_READ)
        return node_fail(argument, "a custom type must be ReadOnly, since it cannot be compared");
    bool is_single = memory == MEMORY_SYMBOL && !json_object_get(argument.json, "Size");
    json_auto_t *size = is_single ? json_integer((json_int_t)type.lanes)
                                  : read_size(t1, argument, NEEDS_SHAPE, type.lanes);
    bool has_fill =
        json_object_get(argument.json, "FillType") || json_object_get(argument.json, "FillValue");
    if (size && !has_fill && access == ACCESS_READ && !type_is_float(type.element) &&
        type_size(type.element) >= 4)
        return node_fail(argument, "an input of this type is usually an index or a length, so it "
                                   "needs a FillType or a FillValue");
    // Both tuners fill a WriteOnly vector too, and kernels rely on it.
    bool is_filled = access != ACCESS_WRITE || has_fill;
    json_auto_t *fill = size && is_filled ? read_fill(t1, argument, type) : NULL;
    if (!size || (is_filled && !fill))
        return false;
    const char *role = access == ACCESS_READ ? "input" : is_filled ? "inout" : "output";
    const char *tensor = add_tensor(t1, named, name,
                                    json_pack("{ss s[O] ss sO*}", "type", type_names[type.element],
                                              "shape", size, "role", role, "fill", fill));
    if (tensor && is_constant)
        json_object_set_new(json_member_made(t1->launch, "constants", json_object), name,
                            json_string(tensor));
    if (tensor && memory != MEMORY_SYMBOL)
        pass(t1, json_string(tensor));
    return tensor;
}

static bool read_argument(Translation *t1, Node argument, size_t index) {
    Type type;
    int memory;
    if (!node_is_object(argument, NULL) || !read_type(argument, &type) ||
        !node_choice(node_member(argument, "MemoryType"), "memory type",
                     NAMES("Scalar", "Vector", "Local", "Symbol"), &memory))
        return false;
    return memory == MEMORY_SCALAR  ? add_scalar(t1, argument, type)
           : memory == MEMORY_LOCAL ? add_local(t1, argument, type)
                                    : add_vector(t1, argument, index, type, (Memory)memory);
}

static bool read_threshold(Translation *t1, Node reference) {
    Node node = node_member(reference, "ValidationThreshold");
    const char *method = json_text_at(reference.json, "ValidationMethod");
    double threshold;
    if (!node.json)
        return true;
    if (!node_number(node, &threshold))
        return false;
    if (!string_equal(method, "SideBySideRelativeComparison") || threshold <= 0)
        json_add_note(
            t1->advice.notes,
            "An absolute ValidationThreshold is not used, since errors here are relative.");
    else if (t1->max_error == 0 || threshold < t1->max_error)
        t1->max_error = threshold;
    return true;
}

static bool read_reference(Translation *t1, Node reference, Node arguments) {
    Node target = node_member(reference, "TargetName");
    const char *name;
    if (!node_is_object(reference, NULL) || !node_string(target, &name))
        return false;
    AUTO_FREE char *key = string_to_identifier(name, "_");
    json_t *result = json_object_get(t1->tensors, key);
    Type type = {0};
    for (size_t i = 0; i < json_array_size(arguments.json); i++)
        if (string_equal(json_text_at(json_array_get(arguments.json, i), "Name"), name))
            read_type(node_item(arguments, i), &type);
    if (!result || !type.lanes || string_equal(json_text_at(result, "role"), "input"))
        return node_fail(target, "no vector that the kernel writes is named \"%s\"", name);
    if (string_equal(json_text_at(reference.json, "FillType"), "Random"))
        return node_fail(node_member(reference, "FillType"), "right values cannot be Random");
    json_t *answer = json_pack("{sO sO ss so}", "type", json_object_get(result, "type"), "shape",
                               json_object_get(result, "shape"), "role", "input", "fill",
                               read_fill(t1, reference, type));
    if (json_is_number(json_object_get(answer, "fill")))
        json_object_set_new(result, "constant", json_true());
    AUTO_FREE char *wanted = string_printf("%s_expected", key);
    const char *answer_name = answer ? add_tensor(t1, target, wanted, answer) : NULL;
    return answer_name && json_object_set_new(result, "expected", json_string(answer_name)) == 0 &&
           read_threshold(t1, reference);
}

bool t1_read_arguments(Translation *t1) {
    Node arguments = node_member(t1->kernel, "Arguments");
    Node references = node_unless_null(node_member(t1->kernel, "ReferenceArguments"));
    if (!node_is_array(arguments) || (references.json && !node_is_array(references)))
        return false;
    if (json_array_size(arguments.json) > MOST_ARGUMENTS)
        return node_fail(arguments, "there are more than %d arguments", MOST_ARGUMENTS);
    json_object_set_new(t1->launch, "arguments", json_array());
    for (size_t i = 0; i < json_array_size(arguments.json); i++)
        if (!read_argument(t1, node_item(arguments, i), i))
            return false;
    for (size_t i = 0; i < json_array_size(references.json); i++)
        if (!read_reference(t1, node_item(references, i), arguments))
            return false;
    const char *name;
    json_t *tensor;
    json_object_foreach (t1->tensors, name, tensor)
        if (!string_equal(json_text_at(tensor, "role"), "input"))
            return true;
    return node_fail(arguments, "lists no vector that the kernel writes, so nothing could be "
                                "checked; `tiletune space` can still count this file");
}
