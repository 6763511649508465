// The shape's keys are the inputs of the host code that its kernel's arguments and tensors follow.
#include <strings.h>

#include "tuner/init/draft_parts.h"
#include "tuner/init/formula.h"

static bool holds_name(const json_t *object, const char *name) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value)
        if (strcasecmp(key, name) == 0)
            return true;
    return false;
}

const char *free_name(SpecDraft *draft, const json_t *object, const char *name) {
    const char *stem = string_is_identifier(name) ? name : "argument";
    name = stem;
    for (int i = 2; holds_name(object, name) ||
                    (object == draft->shape &&
                     (json_object_get(draft->parameters, name) || expr_is_keyword(name)));
         i++)
        name = arena_printf(&draft->unit->arena, "%s_%d", stem, i);
    return name;
}

bool device_code_reads(const SpecDraft *draft, const Input *input) {
    return !input->origin && unit_uses(draft->unit, input->name);
}

const char *draft_shape_key(SpecDraft *draft, const char *name, const int64_t *value) {
    if (json_object_size(draft->shape) == MOST_SHAPE_KEYS)
        return NULL;
    const char *key = free_name(draft, draft->shape, name);
    json_object_set_new(draft->shape, key,
                        value ? json_integer(*value) : gap("the value of %s to tune for", name));
    return key;
}

static void link_to_parameter(Input *input, void *context) {
    const SpecDraft *draft = context;
    if (!input->spec_name && input->is_constant && json_object_get(draft->parameters, input->name))
        input->spec_name = input->name;
}

json_t *host_formula(SpecDraft *draft, const Syntax *syntax) {
    each_input(draft->unit, syntax, link_to_parameter, draft);
    return formula_of(draft->unit, syntax);
}

// A constant that is compiled into the kernel would not follow the shape.
static void name_key(SpecDraft *draft, Input *input, const char *name) {
    link_to_parameter(input, draft);
    if (!input->spec_name && name && !device_code_reads(draft, input))
        input->spec_name = draft_shape_key(draft, name, input->has_value ? &input->value : NULL);
}

static void make_key(Input *input, void *context) {
    name_key(context, input, input->name);
}

json_t *host_formula_over_shape(SpecDraft *draft, const Syntax *syntax, const char *name) {
    if (syntax && syntax->input)
        name_key(draft, syntax->input, name);
    each_input(draft->unit, syntax, make_key, draft);
    return host_formula(draft, syntax);
}

static void mark_size(Input *input, void *context) {
    (void)context;
    input->is_size = true;
}

void mark_sizes(SpecDraft *draft) {
    for (size_t i = 0; draft->host.name && i < MOST_ARGUMENTS; i++)
        each_input(draft->unit, host_launch_buffer(&draft->host, i).bytes, mark_size, NULL);
}

// An unknown that only an allocation reads may as well be a count of bytes.
static void make_size_key(Input *input, void *context) {
    SpecDraft *draft = context;
    bool sets_grid = false;
    for (size_t axis = 0; axis < 3; axis++)
        sets_grid |= depends_on(draft->unit, draft->host.grid[axis], input);
    if (input->has_value || sets_grid)
        make_key(input, draft);
}

// Lists the factors that vary, and multiplies the others.
static bool add_factors(SpecDraft *draft, const Syntax *syntax, json_t *factors, int64_t *product) {
    int64_t value;
    if (syntax_constant(draft->unit, syntax, &value))
        return value > 0 && !__builtin_mul_overflow(*product, value, product);
    if (syntax->kind == SYNTAX_BINARY && string_equal(syntax->text, "*"))
        return json_array_size(factors) < MOST_DIMENSIONS &&
               add_factors(draft, syntax->parts[0], factors, product) &&
               add_factors(draft, syntax->parts[1], factors, product);
    return json_array_append_new(factors, host_formula(draft, syntax)) == 0;
}

static bool depends_on_parameter(SpecDraft *draft, const Syntax *syntax) {
    for (const Input *input = draft->host.code.inputs; input; input = input->next)
        if (input->spec_name && json_object_get(draft->parameters, input->spec_name) &&
            depends_on(draft->unit, syntax, input))
            return true;
    return false;
}

json_t *draft_allocated_shape(SpecDraft *draft, const Syntax *bytes, const CType *type) {
    each_input(draft->unit, bytes, link_to_parameter, draft);
    each_input(draft->unit, bytes, make_size_key, draft);
    json_auto_t *shape = json_array();
    int64_t product = 1, lanes = (int64_t)type->lanes;
    int64_t element = (int64_t)type_size((ElementType)type->element) * lanes;
    if (!bytes || depends_on_parameter(draft, bytes) || !add_factors(draft, bytes, shape, &product))
        return NULL;
    if (product % element) {
        json_array_clear(shape);
        Syntax count = {SYNTAX_BINARY, "/", .parts = {bytes, syntax_integer(draft->unit, element)}};
        json_array_append_new(shape, host_formula(draft, syntax_make(draft->unit, 2, count)));
    } else if (product > element || !json_array_size(shape)) {
        json_array_append_new(shape, json_integer(product / element));
    }
    if (!json_array_size(shape) || json_array_size(shape) + (lanes > 1) > MOST_DIMENSIONS)
        return NULL;
    if (lanes > 1)
        json_array_append_new(shape, json_integer(lanes));
    return json_incref(shape);
}
