// The keys that say what a right answer is: budgets, and how each result is compared.
#include "core/formats/spec/reader.h"

static bool evaluate_budget(Node node, const Spec *spec, const Formula *formula, double *largest) {
    *largest = 0;
    for (size_t i = 0; i < json_array_size(spec->shapes); i++) {
        Variables variables = variables_make(spec, NULL, json_array_get(spec->shapes, i), NULL);
        double budget;
        if (!formula_number(formula, &variables, &budget, node.document->error))
            return false;
        if (budget < 0)
            return node_fail(node, "cannot be negative");
        *largest = fmax(*largest, budget);
    }
    return true;
}

static bool read_budget(Reader *reader, Node node, Formula *formula, double *largest) {
    if (json_is_object(node.json))
        return node_fail(node, "expected a number or an expression; to give each output its own "
                               "budget, put \"max_error\" in its tensor");
    return read_formula(reader, node, NEEDS_SHAPE, formula) &&
           evaluate_budget(node, reader->spec, formula, largest);
}

// The scratch tensors through which a compare program gets the reference's result and answers.
static bool add_compare_tensors(Reader *reader, Node node, Tensor *result) {
    Spec *spec = reader->spec;
    static const Expr one = {.kind = EXPR_CONSTANT, .constant = {VALUE_INTEGER, .integer = 1}};
    if (spec->tensor_count + 2 > MOST_TENSORS)
        return node_fail(node, "a compare program adds two tensors, and there may be at most %d",
                         MOST_TENSORS);
    result->compare_tensors = spec->tensor_count;
    for (const char *const *suffix = NAMES("reference", "error"); *suffix; suffix++) {
        AUTO_FREE char *name = string_printf("%s_%s", result->name, *suffix);
        if (names_find(spec->tensor_names, name) >= 0)
            return node_fail(node, "needs the tensor name \"%s\" for itself", name);
        bool is_error = spec->tensor_count > result->compare_tensors;
        Choice type = is_error ? (Choice){.index = TYPE_F64} : result->reference_type;
        Tensor *added = &spec->tensors[spec->tensor_count];
        *added = (Tensor){arena_copy(&spec->arena, name, strlen(name)),
                          node_place(node),
                          type,
                          type,
                          ROLE_SCRATCH,
                          .shape = is_error ? (Formulas){{{&one, "1", result->place, NULL}}, 1}
                                            : result->shape,
                          .when = is_error ? (Formula){0} : result->when};
        if (!is_error)
            added->layout = (LayoutSpec){result->layout.is_split, result->layout.split,
                                         result->layout.strides, .offset = result->layout.offset};
        spec->tensor_names[spec->tensor_count++] = added->name;
    }
    return true;
}

static bool read_compare(Reader *reader, Node node, Tensor *result) {
    if (json_is_object(node.json)) {
        result->compare = COMPARE_PROGRAM;
        return add_compare_tensors(reader, node, result) && read_compare_program(reader, node);
    }
    int choice = 0;
    if (node.json && !node_choice(node, "comparison", NAMES("norm", "exact", "none"), &choice))
        return false;
    result->compare = node.json ? (Compare)(COMPARE_NORM + choice) : COMPARE_BY_TYPE;
    return true;
}

static bool read_result(Reader *reader, Node node, Tensor *tensor, double *budget) {
    Node max_error = node_member(node, "max_error");
    for (const char *const *key = NAMES("max_error", "compare", "constant"); *key; key++)
        if (!tensor_is_result(tensor) && json_object_get(node.json, *key))
            return node_fail(node_member(node, *key), "is only for output and inout tensors");
    *budget = NAN;
    return read_compare(reader, node_member(node, "compare"), tensor) &&
           read_optional_formula(reader, node_member(node, "constant"), NEEDS_SHAPE,
                                 &tensor->constant) &&
           (!max_error.json || read_budget(reader, max_error, &tensor->max_error, budget));
}

// Sets `loosest` to the largest of the results' own budgets, or to NaN if one has none.
static bool read_results(Reader *reader, Node tensors, double *loosest) {
    bool lacking = false;
    *loosest = NAN;
    for (size_t i = 0; i < json_object_size(tensors.json); i++) {
        Tensor *tensor = &reader->spec->tensors[i];
        double budget;
        if (!read_result(reader, node_member_at(tensors, i), tensor, &budget))
            return false;
        *loosest = fmax(*loosest, budget);
        lacking |= tensor_is_result(tensor) && isnan(budget) && tensor->compare != COMPARE_NONE &&
                   tensor->compare != COMPARE_EXACT;
    }
    if (lacking)
        *loosest = NAN;
    return true;
}

// The loosest of the results' own budgets, as an expression. NULL unless one depends on the shape.
static json_t *loosest_by_shape(const Spec *spec) {
    AUTO_TEXT Text text = {0};
    unsigned needs = 0;
    text_add(&text, "max(0");
    for (const Tensor *each = spec->tensors; each < spec->tensors + spec->tensor_count; each++) {
        if (!each->max_error.tree)
            continue;
        needs |= each->max_error.tree->needs;
        text_printf(&text, ", %s", each->max_error.text);
    }
    text_add(&text, ")");
    return needs & NEEDS_SHAPE ? json_string(text.bytes) : NULL;
}

bool read_judging(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node max_error = node_member(root, "max_error"), stateless = node_member(root, "stateless");
    if (!read_results(reader, node_member(root, "tensors"), &spec->max_error))
        return false;
    json_auto_t *implied = max_error.json || isnan(spec->max_error) ? NULL : loosest_by_shape(spec);
    max_error.json = implied ? implied : max_error.json;
    if (max_error.json || isnan(spec->max_error)) {
        if (!read_budget(reader, max_error, &spec->shape_max_error, &spec->max_error))
            return false;
        if (spec->shape_max_error.tree->needs & NEEDS_SHAPE)
            spec->max_error = NAN;
    }
    return read_optional_formula(reader, node_member(root, "approximate"), MAY_USE_ALL,
                                 &spec->approximate) &&
           read_optional_formula(reader, node_member(root, "unordered_sums"), MAY_USE_ALL,
                                 &spec->unordered_sums) &&
           (!stateless.json || node_bool(stateless, &spec->stateless)) &&
           read_optional_formula(reader, node_member(root, "row_tolerance"), MAY_USE_ALL,
                                 &spec->row_tolerance);
}
