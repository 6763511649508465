#include "core/spec/types.h"

#include "core/base/json.h"

static const char *const *const other_names[] = {
    [TYPE_F64] = NAMES("float64", "double"),
    [TYPE_F32] = NAMES("float32", "float", "single"),
    [TYPE_F16] = NAMES("float16", "half"),
    [TYPE_BF16] = NAMES("bfloat16"),
    [TYPE_F8E4M3] = NAMES("float8_e4m3fn"),
    [TYPE_F8E5M2] = NAMES("float8_e5m2"),
    [TYPE_I8] = NAMES("int8", "byte"),
    [TYPE_I16] = NAMES("int16", "short"),
    [TYPE_I32] = NAMES("int32", "int", "intc"),
    [TYPE_I64] = NAMES("int64", "long", "longlong", "int_", "intp"),
    [TYPE_U8] = NAMES("uint8", "ubyte"),
    [TYPE_U16] = NAMES("uint16", "ushort"),
    [TYPE_U32] = NAMES("uint32", "uintc"),
    [TYPE_U64] = NAMES("uint64", "ulong", "ulonglong", "uint", "uintp"),
    [TYPE_BOOL] = NAMES("bool_"),
    [TYPE_C32] = NAMES("complex32", "chalf"),
    [TYPE_C64] = NAMES("complex64", "cfloat", "csingle"),
    [TYPE_C128] = NAMES("complex128", "cdouble"),
};

int type_find(const char *name) {
    const char *dot = strchr(name, '.');
    bool is_numpys = string_starts_with(name, "numpy.") || string_starts_with(name, "np.");
    if (is_numpys || string_starts_with(name, "torch."))
        name = dot + 1;
    // Old NumPy gave these names twice the width that PyTorch does.
    if (is_numpys && names_find(NAMES("float", "int", "cfloat"), name) >= 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(other_names); i++)
        if (string_equal(type_names[i], name) || names_find(other_names[i], name) >= 0)
            return (int)i;
    return -1;
}

bool type_from_value(Value value, ElementType *type, Error *error) {
    int found = value.kind == VALUE_STRING ? type_find(value.string) : -1;
    size_t unused;
    *type = found < 0 ? TYPE_F64 : (ElementType)found;
    return found >= 0 || value_choose(value, "type", type_names, &unused, error);
}

bool type_evaluate(const Choice *choice, const Variables *variables, ElementType *type,
                   Error *error) {
    const Formula *formula = &choice->formula;
    AUTO_ARENA Arena arena = {0};
    Value value;
    *type = (ElementType)choice->index;
    return !formula->tree ||
           (formula_evaluate(formula, variables, &arena, &value, error) &&
            (type_from_value(value, type, error) ||
             fail_within(error, "%s: in \"%.200s\"", formula->place, formula->text)));
}

static bool is_signed(ElementType type) {
    return type_is_float(type) || type < TYPE_U8;
}

// The significant bits of its values.
static int digits_of(ElementType type) {
    if (type_is_float(type))
        return type_mantissa(type) + 1;
    return type == TYPE_BOOL ? 1 : 8 * type_size(type) - is_signed(type);
}

static int exponent_bits(ElementType type) {
    return type_is_float(type) ? 8 * type_size(type_of_part(type)) - digits_of(type) : 0;
}

static bool holds(ElementType wide, ElementType narrow) {
    return digits_of(wide) >= digits_of(narrow) && exponent_bits(wide) >= exponent_bits(narrow) &&
           is_signed(wide) >= is_signed(narrow) && type_parts(wide) >= type_parts(narrow);
}

// `types` has a bit for each. No type holds both a 64-bit integer and a float; f64 comes closest.
static ElementType narrowest_holding(uint32_t types) {
    static const ElementType rising[] = {TYPE_BOOL,   TYPE_U8,  TYPE_I8,   TYPE_U16, TYPE_I16,
                                         TYPE_U32,    TYPE_I32, TYPE_U64,  TYPE_I64, TYPE_F8E4M3,
                                         TYPE_F8E5M2, TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F64,
                                         TYPE_C32,    TYPE_C64, TYPE_C128};
    for (size_t i = 0; i < COUNT_OF(rising); i++) {
        bool holds_all = true;
        for (size_t j = 0; j < COUNT_OF(rising); j++)
            holds_all &= !(types >> rising[j] & 1) || holds(rising[i], rising[j]);
        if (holds_all)
            return rising[i];
    }
    return types >> TYPE_C32 ? TYPE_C128 : TYPE_F64;
}

// Sets the parameters in `read` to that combination. False if there are not so many.
static bool assign(const Spec *spec, uint64_t read, size_t combination, Variables *variables) {
    for (size_t i = 0; i < spec->parameter_count; i++) {
        if (!(read >> i & 1))
            continue;
        const Parameter *parameter = &spec->parameters[i];
        variables->slots[SLOT_PARAMETERS + i] = parameter->values[combination % parameter->count];
        combination /= parameter->count;
    }
    return combination == 0;
}

bool type_evaluate_widest(const Spec *spec, const Choice *choice, const Variables *variables,
                          ElementType *type, Error *error) {
    if (!type_is_tuned(choice))
        return type_evaluate(choice, variables, type, error);
    Variables own = *variables;
    uint32_t types = 0;
    // A combination that gives no type may be one that the constraints rule out.
    for (size_t i = 0; assign(spec, choice->formula.tree->parameters, i, &own); i++)
        if (type_evaluate(choice, &own, type, error))
            types |= 1U << *type;
    *type = narrowest_holding(types);
    return types;
}
