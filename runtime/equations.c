#include "runtime/equations.h"

#include "core/spec/types.h"
#include "runtime/layouts.h"

static bool is_key(const Expr *tree) {
    return tree && tree->kind == EXPR_VARIABLE && keys_read_by(tree);
}

static void learn(Equations *equations, const Expr *key, Value value) {
    if (!(equations->known & keys_read_by(key)))
        equations->variables.slots[key->slot] = value;
    equations->known |= keys_read_by(key);
}

static bool read_key(Equations *equations, const char *name, const json_t *given, Error *error) {
    const Kernel *kernel = equations->kernel;
    int key = names_find(kernel->keys, name);
    if (key < 0)
        return fail_unknown(error, "shape key", name, kernel->keys);
    CType type = kernel->listing.shape.items[key].type;
    Value *value = &equations->variables.slots[SLOT_SHAPE + key];
    int64_t integer = 0;
    if (!value_from_json(given, value) || (value->kind == VALUE_STRING) != (type == C_STRING) ||
        (type == C_LONG_LONG && !value_as_integer(*value, &integer)))
        return fail(error, ERROR_INPUT, "%s must be %s", name,
                    type == C_STRING   ? "a string"
                    : type == C_DOUBLE ? "a number"
                                       : "an integer");
    if (type == C_LONG_LONG)
        *value = value_integer(integer);
    equations->known |= 1U << key;
    return true;
}

// The type's name as the tuned shapes spell it, such as "float16" for "f16".
static Value spelling_of(const Kernel *kernel, const Expr *key, Value type) {
    for (size_t i = 0; i < kernel->selection.entry_count; i++) {
        const char *tuned = json_text_at(kernel->selection.entries[i].target.shape,
                                         kernel->keys[key->slot - SLOT_SHAPE]);
        if (type_find(tuned) >= 0 && type_find(tuned) == type_find(type.string))
            return (Value){VALUE_STRING, .string = tuned};
    }
    return type;
}

static void add(Equations *equations, Equation equation) {
    equation.keys = keys_read_by(equation.formula->tree);
    equations->items[equations->count++] = equation;
    if (equation.kind >= EQUATION_TYPE && is_key(equation.formula->tree))
        learn(equations, equation.formula->tree,
              equation.kind == EQUATION_TYPE
                  ? spelling_of(equations->kernel, equation.formula->tree, equation.wanted)
                  : equation.wanted);
}

static int64_t size_at(const json_t *sizes, size_t index) {
    return json_integer_value(json_array_get(sizes, index));
}

static bool is_product_of_keys(const Expr *tree, size_t count) {
    return count == 1
               ? is_key(tree)
               : tree->kind == EXPR_OPERATION && tree->operation == OP_MULTIPLY &&
                     is_key(tree->operands[1]) && is_product_of_keys(tree->operands[0], count - 1);
}

// So [2, 8, 100, 64] for ["batch * heads", "length", "head_dim"] gives batch and heads.
static void learn_factors(Equations *equations, const Expr *tree, const json_t *sizes,
                          size_t count) {
    for (; count > 1; tree = tree->operands[0])
        learn(equations, tree->operands[1], value_integer(size_at(sizes, --count)));
    learn(equations, tree, value_integer(size_at(sizes, 0)));
}

static bool add_sizes(Equations *equations, const Tensor *tensor, const json_t *sizes,
                      Error *error) {
    size_t rank = tensor->shape.count, given = json_array_size(sizes);
    if (given < rank || (!rank && given))
        return fail(error, ERROR_INPUT, "%s has %zu dimension%s, but the kernel takes %zu",
                    tensor->name, given, plural(given), rank);
    size_t folded = given - rank + 1;
    if (folded > 1 && is_product_of_keys(tensor->shape.items[0].tree, folded))
        learn_factors(equations, tensor->shape.items[0].tree, sizes, folded);
    for (size_t i = 0; i < rank; i++) {
        int64_t size = size_at(sizes, i + folded - 1);
        for (size_t j = 0; !i && j + 1 < folded; j++)
            size *= size_at(sizes, j);
        add(equations, (Equation){EQUATION_SIZE, tensor, i, &tensor->shape.items[i],
                                  .wanted = value_integer(size)});
    }
    return true;
}

// Only a stride that a key sets says anything of the shape. layout_accept checks all of them.
static void add_strides(Equations *equations, const Tensor *tensor, const json_t *given) {
    const LayoutSpec *layout = &tensor->layout;
    for (size_t i = layout->is_split; layout->strides.count && i < tensor->shape.count; i++) {
        const Formula *formula = &layout->strides.items[i + layout->is_split];
        int64_t stride;
        if (!(layout->free_strides >> (i + layout->is_split) & 1) && keys_read_by(formula->tree) &&
            layout_given_stride(tensor, given, i, &stride))
            add(equations,
                (Equation){EQUATION_STRIDE, tensor, i, formula, .wanted = value_integer(stride)});
    }
}

static bool add_kind(Equations *equations, EquationKind kind, const Tensor *tensor,
                     const json_t *given, Error *error) {
    if (kind == (given ? EQUATION_GIVEN : EQUATION_OMITTED) && tensor->when.tree)
        add(equations, (Equation){kind, tensor, 0, &tensor->when, .wanted = value_bool(given)});
    if (!given || kind < EQUATION_TYPE)
        return true;
    if (kind == EQUATION_STRIDE) {
        add_strides(equations, tensor, given);
        return true;
    }
    if (kind == EQUATION_SIZE)
        return add_sizes(equations, tensor, json_object_get(given, "shape"), error);
    if (type_is_tuned(&tensor->type)) // it chooses among the rows, once the shape is known
        return true;
    const char *type = json_text_at(given, "type");
    if (tensor->type.formula.tree)
        add(equations, (Equation){kind, tensor, 0, &tensor->type.formula,
                                  .wanted = (Value){.kind = VALUE_STRING, .string = type}});
    return tensor->type.formula.tree || string_equal(type, type_names[tensor->type.index]) ||
           fail(error, ERROR_INPUT,
                "%s has the type %s, but the kernel takes %s; convert it, or tune a spec of that "
                "type",
                tensor->name, type, type_names[tensor->type.index]);
}

// If the rest of the call needs a tensor, leaving it out says nothing of the shape.
static void drop_settled_omissions(Equations *equations) {
    size_t kept = 0;
    for (size_t i = 0; i < equations->count; i++)
        if (equations->items[i].kind != EQUATION_OMITTED ||
            equations->items[i].keys & ~equations->known)
            equations->items[kept++] = equations->items[i];
    equations->count = kept;
}

static int rank_of(const Equations *equations, const Equation *equation) {
    return equation->kind >= EQUATION_SIZE
               ? 1 + __builtin_popcount(equation->keys & ~equations->known)
               : 0;
}

// A size with one unknown key settles it for the sizes that have more.
static void put_simplest_first(Equations *equations) {
    for (size_t i = 1; i < equations->count; i++) {
        Equation moved = equations->items[i];
        size_t place = i;
        for (;
             place && rank_of(equations, &equations->items[place - 1]) > rank_of(equations, &moved);
             place--)
            equations->items[place] = equations->items[place - 1];
        equations->items[place] = moved;
    }
}

bool equations_read(Equations *equations, const Kernel *kernel, const json_t *call, Error *error) {
    const Spec *spec = kernel->spec;
    *equations = (Equations){.kernel = kernel};
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(call, "keys"), name, value)
        if (!read_key(equations, name, value, error))
            return false;
    for (EquationKind kind = 0; kind <= EQUATION_STRIDE; kind++)
        for (size_t i = 0; i < spec->tensor_count; i++)
            if (tensor_is_public(spec, i) && tensor_is_filled(&spec->tensors[i]) &&
                !add_kind(equations, kind, &spec->tensors[i],
                          json_object_get(json_object_get(call, "tensors"), spec->tensor_names[i]),
                          error))
                return false;
    drop_settled_omissions(equations);
    put_simplest_first(equations);
    return true;
}

bool equation_evaluate(const Equation *equation, const Variables *variables, Arena *arena,
                       Value *value) {
    Error ignored;
    return expr_evaluate(equation->formula->tree, variables->slots, arena, value, &ignored);
}

bool equation_holds(const Equation *equation, const Variables *variables) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (!equation_evaluate(equation, variables, &arena, &value))
        return false;
    if (equation->kind == EQUATION_TYPE && value.kind == VALUE_STRING &&
        type_find(value.string) >= 0)
        value.string = type_names[type_find(value.string)];
    return value_equal(equation->kind < EQUATION_TYPE ? value_bool(value_truth(value)) : value,
                       equation->wanted);
}

bool equation_refuse(const Equation *equation, const Variables *variables, Error *error) {
    const char *name = equation->tensor->name, *formula = equation->formula->text;
    if (equation->kind == EQUATION_GIVEN)
        return fail(error, ERROR_INPUT, "%s is given, but is used only when \"%.200s\"", name,
                    formula);
    if (equation->kind == EQUATION_OMITTED)
        return fail(error, ERROR_INPUT, "%s is missing, and is needed when \"%.200s\"", name,
                    formula);
    AUTO_ARENA Arena arena = {0};
    AUTO_TEXT Text needed = {0};
    Value value;
    text_printf(&needed, "%.200s", formula);
    if (equation->keys && equation_evaluate(equation, variables, &arena, &value)) {
        text_add(&needed, " = ");
        text_add_value(&needed, value);
    }
    if (equation->kind == EQUATION_TYPE)
        return fail(error, ERROR_INPUT, "%s has the type %s, but the kernel takes %s; convert it",
                    name, equation->wanted.string, needed.bytes);
    return fail(error, ERROR_INPUT, "dimension %lld of %s has the %s %lld, but must have %s",
                (long long)equation->dimension - (long long)equation->tensor->shape.count, name,
                equation->kind == EQUATION_SIZE ? "size" : "stride",
                (long long)equation->wanted.integer, needed.bytes);
}
