#include "export/header_tables.h"

#include "export/c_syntax.h"

enum { LONGEST_LINE = 80 }; // before its last value

static const char *const c_types[] = {
    [TYPE_F32] = "float",    [TYPE_I8] = "int8_t",    [TYPE_I16] = "int16_t",
    [TYPE_I32] = "int32_t",  [TYPE_I64] = "int64_t",  [TYPE_U8] = "uint8_t",
    [TYPE_U16] = "uint16_t", [TYPE_U32] = "uint32_t", [TYPE_U64] = "uint64_t"};

bool spec_has_tables(const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role == ROLE_TABLE)
            return true;
    return false;
}

void header_add_table_members(Text *text, const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *table = &spec->tensors[i];
        if (table->role != ROLE_TABLE)
            continue;
        AUTO_FREE char *count = string_printf("%s_count", table->name);
        text_printf(text, "    const %s *", c_types[table->type.index]);
        c_add_member(text, table->name);
        text_add(text, "; /* null if set-up did not write it */\n    size_t ");
        c_add_member(text, count);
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

static void define_array(Text *text, const char *name, const Tensor *table, const json_t *stored) {
    const json_t *values = json_object_get(stored, "values");
    const json_t *shape = json_object_get(stored, "shape");
    text_printf(text, "/* %s", table->name);
    for (size_t i = 0; i < json_array_size(shape); i++)
        text_printf(text, "[%lld]", json_integer_value(json_array_get(shape, i)));
    text_printf(text, " */\nstatic const %s %s[] = {", c_types[table->type.index], name);
    for (size_t i = 0, line = 0; i < json_array_size(values); i++) {
        if (i == 0 || text->length - line > LONGEST_LINE) {
            line = text->length;
            text_add(text, "\n   ");
        }
        text_add(text, " ");
        add_element(text, (ElementType)table->type.index, json_array_get(values, i));
        text_add(text, ",");
    }
    text_add(text, "\n};\n\n");
}

void header_add_table_values(Text *list, TableArrays *arrays, const Spec *spec, const Row *row) {
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *table = &spec->tensors[i];
        if (table->role != ROLE_TABLE)
            continue;
        const json_t *stored =
            json_object_get(json_object_get(row->trial.details, "tables"), table->name);
        size_t count = json_array_size(json_object_get(stored, "values"));
        AUTO_FREE char *name = count ? string_printf("%s_table_%zu", spec->name, arrays->count++)
                                     : string_copy("NULL");
        if (count)
            define_array(&arrays->definitions, name, table, stored);
        text_separate(list, ", ");
        text_printf(list, "%s, %zu", name, count);
    }
}
