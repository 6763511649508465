// The type of a tensor.
#include "core/spec/types.h"

#include "core/formats/spec/reader.h"

bool read_type_name(Node node, ElementType *type) {
    const char *name;
    return node_string(node, &name) &&
           (type_from_value((Value){VALUE_STRING, .string = name}, type, node.document->error) ||
            node_fail_within(node));
}

// Finds a misspelt name even in a branch that no shape or configuration takes yet.
static bool check_outcomes(const Spec *spec, const Expr *tree, Error *error) {
    ElementType unused;
    if (tree->kind == EXPR_CONDITIONAL)
        return check_outcomes(spec, tree->operands[1], error) &&
               check_outcomes(spec, tree->operands[2], error);
    if (tree->kind == EXPR_VARIABLE && tree->parameters) {
        const Parameter *parameter = &spec->parameters[tree->slot - SLOT_PARAMETERS];
        for (size_t i = 0; i < parameter->count; i++)
            if (!type_from_value(parameter->values[i], &unused, error))
                return fail_within(error, "among the values of %s", parameter->name);
    }
    return tree->kind != EXPR_CONSTANT || type_from_value(tree->constant, &unused, error);
}

static bool check_choices(const Spec *spec, Node node, const Expr *tree) {
    uint64_t choices = 1; // all the parameters together have under 2^63
    for (size_t i = 0; i < spec->parameter_count; i++)
        choices *= tree->parameters >> i & 1 ? spec->parameters[i].count : 1;
    return choices <= MOST_TYPE_CHOICES ||
           node_fail(node, "the parameters that it reads have more than %d combinations",
                     MOST_TYPE_CHOICES);
}

static bool is_dotted_name(const char *text) {
    const char *next = text;
    while (is_identifier_character(*next) || *next == '.')
        next++;
    return !*next;
}

bool read_type_choice(Reader *reader, Node node, unsigned allowed, Choice *type) {
    const char *text;
    if (!node_string(node, &text))
        return false;
    *type = (Choice){.formula.place = node_place(node)};
    // A spec's own name, such as "half" or "bool", hides a type's, unless that is a number's own.
    int own = names_find(type_names, text);
    if ((own >= 0 && own < TYPE_BOOL) || (is_dotted_name(text) && !reader_is_bound(reader, text))) {
        ElementType named = TYPE_F64;
        bool is_known = read_type_name(node, &named);
        type->index = named;
        return is_known;
    }
    return read_formula(reader, node, allowed, &type->formula) &&
           (check_outcomes(reader->spec, type->formula.tree, reader->error) ||
            node_fail_within(node)) &&
           check_choices(reader->spec, node, type->formula.tree);
}
