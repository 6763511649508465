// The grid and the block of a T1 file, which Kernel Tuner and KTT work out from different keys.
#include "core/formats/t1/parts.h"

enum { AXES = 3, USUAL_BLOCK_X = 256 };

static bool has_parameter(const Translation *t1, const char *name) {
    for (size_t i = 0; i < t1->reader.spec->parameter_count; i++)
        if (string_equal(t1->reader.spec->parameters[i].name, name))
            return true;
    return false;
}

bool t1_read_problem_size(Translation *t1, json_t *shape) {
    static const char *const keys[][AXES] = {
        {"size_x", "size_y", "size_z"}, {"problem_size_x", "problem_size_y", "problem_size_z"}};
    Node node = node_member(t1->kernel, "ProblemSize");
    t1->is_kernel_tuners = node.json && !json_is_null(node.json);
    size_t count = json_is_array(node.json) ? json_array_size(node.json) : t1->is_kernel_tuners;
    if (t1->is_kernel_tuners && (count < 1 || count > AXES))
        return node_fail(node, "expected 1 to %d sizes, not %zu", AXES, count);
    for (size_t axis = 0; axis < count; axis++) {
        Node item = json_is_array(node.json) ? node_item(node, axis) : node;
        json_auto_t *size = t1_expression(t1, item, MAY_USE_PARAMETERS);
        if (!size)
            return false;
        if (json_is_string(size)) {
            json_array_append(t1->sizes, size);
            continue;
        }
        Value value;
        int64_t whole;
        if (!value_from_json(size, &value) || !value_as_integer(value, &whole) || whole < 1)
            return node_fail(item, "expected a whole number above zero");
        const char *key = keys[has_parameter(t1, keys[0][axis])][axis];
        if (!reader_bind_variable(&t1->reader, item, key, SLOT_SHAPE + axis))
            return false;
        json_object_set_new(shape, key, json_integer(whole));
        json_array_append_new(t1->sizes, json_string(key));
    }
    return true;
}

static bool read_divisors(Translation *t1, Node list, Text *product) {
    if (!node_is_array(list))
        return false;
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        json_auto_t *factor = t1_expression(t1, node_item(list, i), MAY_USE_ALL);
        if (!factor)
            return false;
        text_separate(product, " * ");
        text_add_operand(product, factor);
    }
    return true;
}

static bool read_kernel_tuner_axis(Translation *t1, size_t axis, json_t *grid, json_t *block) {
    const char *name = NAMES("block_size_x", "block_size_y", "block_size_z")[axis];
    Node divisors = node_member(t1->kernel, NAMES("GridDivX", "GridDivY", "GridDivZ")[axis]);
    bool is_tuned = has_parameter(t1, name);
    json_array_append_new(block,
                          is_tuned ? json_string(name) : json_integer(axis ? 1 : USUAL_BLOCK_X));
    const char *size = json_string_value(json_array_get(t1->sizes, axis));
    AUTO_TEXT Text divisor = {0};
    if (!divisors.json || json_is_null(divisors.json))
        text_add(&divisor, is_tuned ? name : "");
    else if (!read_divisors(t1, divisors, &divisor))
        return false;
    json_array_append_new(grid, !size ? json_integer(1)
                                : divisor.length
                                    ? json_sprintf("ceil_div(%s, %s)", size, divisor.bytes)
                                    : json_string(size));
    return true;
}

static json_t *read_ktt_size(Translation *t1, const char *key, size_t axis) {
    Node sizes = node_member(t1->kernel, key),
         size = node_member(sizes, NAMES("X", "Y", "Z")[axis]);
    if (!node_is_object(sizes, NULL))
        return NULL;
    return axis && !size.json ? json_integer(1) : t1_expression(t1, size, MAY_USE_ALL);
}

static bool read_ktt_axis(Translation *t1, size_t axis, json_t *grid, json_t *block) {
    Node type = node_member(t1->kernel, "GlobalSizeType");
    enum { BY_CUDA, BY_VULKAN, BY_OPENCL };
    int counted = BY_CUDA;
    if (type.json && !node_choice(type, "size type", NAMES("CUDA", "Vulkan", "OpenCL"), &counted))
        return false;
    json_auto_t *global = read_ktt_size(t1, "GlobalSize", axis);
    json_auto_t *local = global ? read_ktt_size(t1, "LocalSize", axis) : NULL;
    if (!local)
        return false;
    json_array_append(block, local);
    if (counted != BY_OPENCL || json_integer_value(local) == 1) // only OpenCL counts threads
        return json_array_append(grid, global) == 0;
    AUTO_TEXT Text blocks = {0};
    text_add(&blocks, "ceil_div(");
    text_add_operand(&blocks, global);
    text_add(&blocks, ", ");
    text_add_operand(&blocks, local);
    return json_array_append_new(grid, json_sprintf("%s)", blocks.bytes)) == 0;
}

static void drop_last_ones(json_t *sizes) {
    for (size_t last = AXES - 1; last && json_integer_value(json_array_get(sizes, last)) == 1;)
        json_array_remove(sizes, last--);
}

bool t1_read_geometry(Translation *t1) {
    json_t *grid = json_member_made(t1->launch, "grid", json_array);
    json_t *block = json_member_made(t1->launch, "block", json_array);
    for (size_t axis = 0; axis < AXES; axis++)
        if (!(t1->is_kernel_tuners ? read_kernel_tuner_axis : read_ktt_axis)(t1, axis, grid, block))
            return false;
    drop_last_ones(grid);
    drop_last_ones(block);
    Node shared = node_member(t1->kernel, "SharedMemory");
    if (!shared.json || json_is_null(shared.json))
        return true;
    json_auto_t *bytes = t1_expression(t1, shared, MAY_USE_ALL);
    if (bytes && (json_is_string(bytes) || json_number_value(bytes) != 0))
        json_object_set(t1->launch, "shared", bytes);
    return bytes;
}
