#include "export/c/setup_outputs.h"

#include "export/c/syntax.h"

static const char *const c_types[] = {
    [TYPE_F32] = "float",    [TYPE_I8] = "int8_t",    [TYPE_I16] = "int16_t",
    [TYPE_I32] = "int32_t",  [TYPE_I64] = "int64_t",  [TYPE_U8] = "uint8_t",
    [TYPE_U16] = "uint16_t", [TYPE_U32] = "uint32_t", [TYPE_U64] = "uint64_t"};

bool spec_has_setup_outputs(const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role == ROLE_SETUP_OUTPUT)
            return true;
    return false;
}

void header_add_setup_fields(Text *text, const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (tensor->role != ROLE_SETUP_OUTPUT)
            continue;
        AUTO_FREE char *count = string_printf("%s_count", tensor->name);
        text_printf(text, "    const %s *", c_types[tensor->type.index]);
        c_add_field_name(text, tensor->name);
        text_add(text, "; /* null if set-up did not write it */\n    size_t ");
        c_add_field_name(text, count);
        text_add(text, ";\n");
    }
}

static void add_element(Text *text, ElementType type, const json_t *value) {
    if (type == TYPE_F32) {
        text_add_real(text, json_number_value(value));
        text_add(text, "f");
    } else if (type == TYPE_U64) {
        text_printf(text, "%lluu", (Bits)json_integer_value(value));
    } else {
        c_add_value(text, value_integer(json_integer_value(value)));
    }
}

const json_t *row_setup_output(const Row *row, const Tensor *tensor) {
    return row ? json_object_get(json_object_get(row->trial.details, "tables"), tensor->name)
               : NULL;
}

size_t setup_array(SetupArrays *arrays, const Tensor *tensor, const json_t *stored) {
    size_t known = json_array_size(arrays->contents);
    size_t index = json_array_intern(arrays->contents, json_pack("[sO]", tensor->name, stored));
    if (index < known)
        return index;
    Text *text = &arrays->definitions;
    const json_t *values = json_object_get(stored, "values");
    const json_t *shape = json_object_get(stored, "shape");
    text_printf(text, "/* %s", tensor->name);
    for (size_t i = 0; i < json_array_size(shape); i++)
        text_printf(text, "[%lld]", json_integer_value(json_array_get(shape, i)));
    text_printf(text, " */\nTILETUNE_DATA %s %s_table_%zu[] = {", c_types[tensor->type.index],
                arrays->prefix, index);
    for (size_t i = 0; i < json_array_size(values); i++) {
        AUTO_TEXT Text element = {0};
        add_element(&element, (ElementType)tensor->type.index, json_array_get(values, i));
        c_add_item(text, "%s", element.bytes);
    }
    text_add(text, "\n};\n\n");
    return index;
}

void header_add_setup_values(Text *list, SetupArrays *arrays, const Spec *spec, const Row *row) {
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (tensor->role != ROLE_SETUP_OUTPUT)
            continue;
        const json_t *stored = row_setup_output(row, tensor);
        text_separate(list, ", ");
        if (stored)
            text_printf(list, "%s_table_%zu, %zu", arrays->prefix,
                        setup_array(arrays, tensor, stored),
                        json_array_size(json_object_get(stored, "values")));
        else
            text_add(list, "NULL, 0");
    }
}

const Formula **setup_inputs(const Spec *spec, const Launch *launch) {
    const Formula **inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < spec->define_count; i++)
        *APPEND(inputs, count) = &spec->defines[i].value;
    for (size_t i = 0; i < launch->template_count; i++)
        *APPEND(inputs, count) = &launch->template_arguments[i];
    for (size_t i = 0; i < launch->grid.count; i++)
        *APPEND(inputs, count) = &launch->grid.items[i];
    for (size_t i = 0; i < launch->block.count; i++)
        *APPEND(inputs, count) = &launch->block.items[i];
    for (size_t i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].value.tree)
            *APPEND(inputs, count) = &launch->arguments[i].value;
    *APPEND(inputs, count) = NULL;
    return inputs;
}
