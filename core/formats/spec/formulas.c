// The names and expressions of a spec.
#include "core/formats/spec/reader.h"

bool read_identifier(Node node, const char *name) {
    return string_is_identifier(name) ||
           node_fail(node,
                     "\"%s\" is not a name: use letters, digits and underscores, and do not "
                     "start with a digit",
                     name);
}

bool reader_bind(Reader *reader, Node node, const char *name, const Expr *meaning) {
    if (!read_identifier(node, name))
        return false;
    if (expr_is_keyword(name))
        return node_fail(node, "\"%s\" is a keyword of expressions", name);
    for (size_t i = 0; i < reader->binding_count; i++)
        if (string_equal(reader->bindings[i].name, name))
            return node_fail(node, "the name \"%s\" is taken", name);
    *APPEND(reader->bindings, reader->binding_count) = (Binding){name, meaning};
    return true;
}

bool reader_bind_variable(Reader *reader, Node node, const char *name, size_t slot) {
    Expr *variable = arena_allocate(&reader->spec->arena, 1, sizeof *variable);
    *variable = (Expr){.kind = EXPR_VARIABLE, .slot = slot};
    if (slot < SLOT_SHAPE)
        variable->parameters = UINT64_C(1) << slot;
    else if (slot < SLOT_SM_COUNT)
        variable->needs = NEEDS_SHAPE;
    else
        variable->needs = slot == SLOT_SEED ? NEEDS_SEED : NEEDS_DEVICE;
    return reader_bind(reader, node, name, variable);
}

Reader reader_fork(const Reader *reader) {
    Reader fork = *reader;
    fork.bindings = NULL;
    fork.binding_count = 0;
    for (size_t i = 0; i < reader->binding_count; i++)
        *APPEND(fork.bindings, fork.binding_count) = reader->bindings[i];
    return fork;
}

bool reader_bind_local(Reader *reader, Node node, const char *name, size_t slot, unsigned needs) {
    Expr *variable = arena_allocate(&reader->spec->arena, 1, sizeof *variable);
    *variable = (Expr){.kind = EXPR_VARIABLE, .slot = slot, .needs = needs};
    for (size_t i = 0; i < reader->binding_count; i++) {
        if (string_equal(reader->bindings[i].name, name)) {
            reader->bindings[i].meaning = variable;
            return true;
        }
    }
    return reader_bind(reader, node, name, variable);
}

static const char *forbidden_use(const Expr *tree, unsigned allowed) {
    unsigned excess = (tree->needs | (tree->parameters ? MAY_USE_PARAMETERS : 0)) & ~allowed;
    if (excess & MAY_USE_PARAMETERS)
        return "a parameter, since it must be the same for every configuration";
    if (excess & NEEDS_SHAPE)
        return "the shape";
    if (excess & NEEDS_DEVICE)
        return "the device";
    if (excess & NEEDS_COLUMN)
        return "the column";
    if (excess & NEEDS_INFINITY)
        return "an infinity or a NaN, which only a fill's formula can give";
    return excess ? "the seed, which only the fill program's launches see" : NULL;
}

bool read_formula(Reader *reader, Node node, unsigned allowed, Formula *formula) {
    Arena *arena = &reader->spec->arena;
    AUTO_TEXT Text text = {0};
    if (json_is_boolean(node.json))
        text_add(&text, json_is_true(node.json) ? "True" : "False");
    else if (json_is_number(node.json))
        text_add_json(&text, node.json, 0);
    else if (json_is_string(node.json))
        text_add(&text, json_string_value(node.json));
    else
        return node_fail(node, "%sexpected a number, or an expression in a string",
                         node.json ? "" : "missing; ");
    formula->text = arena_copy(arena, text_string(&text), text.length);
    formula->place = node_place(node);
    formula->tree =
        expr_parse(arena, formula->text, reader->bindings, reader->binding_count, reader->error);
    if (!formula->tree)
        return node_fail(node, "in \"%.200s\", %s", formula->text, reader->error->message);
    const char *forbidden = forbidden_use(formula->tree, allowed);
    return !forbidden ||
           node_fail(node, "\"%.200s\" cannot depend on %s", formula->text, forbidden);
}

bool read_optional_formula(Reader *reader, Node node, unsigned allowed, Formula *formula) {
    return !node.json || read_formula(reader, node, allowed, formula);
}

bool read_formulas(Reader *reader, Node node, unsigned allowed, size_t most, Formulas *formulas) {
    formulas->count = json_is_array(node.json) ? json_array_size(node.json) : 1;
    if (!json_is_array(node.json))
        return read_formula(reader, node, allowed, &formulas->items[0]);
    if (formulas->count < 1 || formulas->count > most)
        return node_fail(node, "expected 1 to %zu items, not %zu", most, formulas->count);
    for (size_t i = 0; i < formulas->count; i++)
        if (!read_formula(reader, node_item(node, i), allowed, &formulas->items[i]))
            return false;
    return true;
}

bool reader_is_bound(const Reader *reader, const char *name) {
    for (size_t i = 0; i < reader->binding_count; i++)
        if (string_equal(reader->bindings[i].name, name))
            return true;
    return false;
}

// Finds a misspelt name even in a branch that no shape takes yet.
static bool check_outcomes(const Expr *tree, const char *what, const char *const *names,
                           Error *error) {
    if (tree->kind == EXPR_CONDITIONAL)
        return check_outcomes(tree->operands[1], what, names, error) &&
               check_outcomes(tree->operands[2], what, names, error);
    size_t unused;
    return tree->kind != EXPR_CONSTANT || value_choose(tree->constant, what, names, &unused, error);
}

bool read_choice(Reader *reader, Node node, unsigned allowed, const char *what,
                 const char *const *names, Choice *choice) {
    const char *text;
    if (!node_string(node, &text))
        return false;
    *choice = (Choice){.formula.place = node_place(node)};
    if (names_find(names, text) >= 0 ||
        (string_is_identifier(text) && !reader_is_bound(reader, text)))
        return value_choose((Value){VALUE_STRING, .string = text}, what, names, &choice->index,
                            reader->error) ||
               node_fail_within(node);
    return read_formula(reader, node, allowed, &choice->formula) &&
           (check_outcomes(choice->formula.tree, what, names, reader->error) ||
            node_fail_within(node));
}
