// Set-up outputs travel in the exported header, as two fields of its config struct, which limits
// their types and names.
#include <strings.h>

#include "core/formats/spec/reader.h"

// A header spells fields in lower case, and puts an underscore after a keyword.
static bool same_member(const char *a, const char *b) {
    size_t a_length = strlen(a), b_length = strlen(b);
    a_length -= a[a_length - 1] == '_';
    b_length -= b[b_length - 1] == '_';
    return a_length == b_length && strncasecmp(a, b, a_length) == 0;
}

// In C++ such a field would hide the type from the output's own declaration.
static bool hides_a_type(const char *name) {
    for (const char *const *type = NAMES("size_t", "int8_t", "int16_t", "int32_t", "int64_t",
                                         "uint8_t", "uint16_t", "uint32_t", "uint64_t");
         *type; type++)
        if (strcasecmp(name, *type) == 0)
            return true;
    return false;
}

static bool check_name(const Spec *spec, Node node, const char *name) {
    AUTO_FREE char *count = string_printf("%s_count", name);
    if (hides_a_type(name))
        return node_fail(node, "in the header, this name would clash with a type's");
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const char *other = spec->parameters[i].name;
        if (same_member(other, name) || same_member(other, count) || hides_a_type(other))
            return node_fail(node, "in the header, the table would clash with the parameter \"%s\"",
                             other);
    }
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const char *other = spec->tensors[i].name;
        AUTO_FREE char *other_count = string_printf("%s_count", other);
        if (spec->tensors[i].role == ROLE_SETUP_OUTPUT &&
            (same_member(other, name) || same_member(other, count) ||
             same_member(other_count, name)))
            return node_fail(node, "in the header, the table would clash with the table \"%s\"",
                             other);
    }
    return true;
}

bool check_setup_output(const Spec *spec, Node node, const Tensor *output) {
    ElementType type = (ElementType)output->type.index;
    if (output->type.formula.tree)
        return node_fail(node_member(node, "type"),
                         "a table's type cannot be an expression, since a header declares it once; "
                         "give it the role \"prepared\"");
    if ((type_is_float(type) && type != TYPE_F32) || type == TYPE_BOOL)
        return node_fail(
            node_member(node, "type"),
            "a table is f32 or of an integer type; a \"prepared\" tensor may have any");
    return check_name(spec, node, output->name);
}
