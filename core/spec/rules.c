#include "core/spec/rules.h"

bool rule_on_types(const Spec *spec, size_t tensor, ElementType type, ElementType reference_type,
                   Error *error) {
    const Fill *fill = &spec->tensors[tensor].fill;
    if (fill->usual_high && fill_distribution(fill, type).scale <= 0)
        return fail(error, ERROR_INPUT,
                    "the fill's \"high\" must be above \"low\"; give one for %s", type_names[type]);
    if (type_is_complex(type) != type_is_complex(reference_type))
        return fail(error, ERROR_INPUT,
                    "its type is %s and the reference's %s, but only one is complex",
                    type_names[type], type_names[reference_type]);
    if (spec->sampling.rows && spec->sampling.output == tensor && !type_is_float(reference_type))
        return fail(error, ERROR_INPUT,
                    "a sampled output needs a floating-point type in the reference, not %s",
                    type_names[reference_type]);
    return true;
}

// The reference and the fill run once for all configurations, so nothing of theirs may vary by one.
bool rule_on_argument(ProgramKind kind, const Tensor *tensor, Error *error) {
    if (tensor->is_answer)
        return fail(error, ERROR_INPUT, "no launch can take \"%s\", which holds expected values",
                    tensor->name);
    if (kind == PROGRAM_KERNEL)
        return true;
    if (kind == PROGRAM_FILL && tensor->role == ROLE_OUTPUT)
        return fail(error, ERROR_INPUT, "the fill program cannot take the output \"%s\"",
                    tensor->name);
    if (tensor->role == ROLE_SETUP_OUTPUT)
        return fail(error, ERROR_INPUT, "the %s cannot take the table \"%s\"", program_names[kind],
                    tensor->name);
    if (tensor->role == ROLE_PREPARED)
        return fail(error, ERROR_INPUT, "the %s cannot take \"%s\", which set-up prepares",
                    program_names[kind], tensor->name);
    if (tensor->when.tree && tensor->when.tree->parameters)
        return fail(error, ERROR_INPUT,
                    "the %s cannot take \"%s\", whose \"when\" depends on a parameter",
                    program_names[kind], tensor->name);
    for (size_t i = 0; i < tensor->shape.count; i++)
        if (tensor->shape.items[i].tree->parameters)
            return fail(error, ERROR_INPUT,
                        "the %s cannot take \"%s\", whose shape depends on a parameter",
                        program_names[kind], tensor->name);
    return true;
}

bool rule_on_box(const TensorMap *map, const Tensor *tensor, Error *error) {
    size_t rank = tensor->shape.count + tensor->layout.is_split;
    if (map->box.count != rank)
        return fail(error, ERROR_INPUT, "the box needs %zu items, like the %sshape of \"%s\"", rank,
                    tensor->layout.is_split ? "split " : "", tensor->name);
    return !(tensor->layout.free_strides >> (rank - 1)) ||
           fail(error, ERROR_INPUT,
                "a tensor map needs a last stride of 1, but that of \"%s\" is free", tensor->name);
}
