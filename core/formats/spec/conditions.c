// Conditional parameters. Each becomes a constraint that pins it to one value where it has no
// effect, so that whatever walks, tests or counts a space needs to know nothing more.
#include "core/formats/spec/reader.h"

static Formula pinning_constraint(Reader *reader, size_t index) {
    Arena *arena = &reader->spec->arena;
    const Parameter *parameter = &reader->spec->parameters[index];
    Expr *leaves = arena_allocate(arena, 2, sizeof *leaves);
    leaves[0] = (Expr){
        .kind = EXPR_VARIABLE, .slot = SLOT_PARAMETERS + index, .parameters = UINT64_C(1) << index};
    leaves[1] = (Expr){.kind = EXPR_CONSTANT, .constant = parameter->values[parameter->inactive]};
    Binding names[] = {{"active", parameter->when.tree}, {"value", leaves}, {"pinned", leaves + 1}};
    AUTO_TEXT Text text = {0};
    text_printf(&text, "%s is ", parameter->name);
    text_add_value(&text, leaves[1].constant);
    text_printf(&text, " unless %s", parameter->when.text);
    return (Formula){
        expr_parse(arena, "active or value == pinned", names, COUNT_OF(names), reader->error),
        arena_copy(arena, text.bytes, text.length), parameter->when.place, NULL};
}

// Conditions that are not read yet are left out, so a cycle is found at its last parameter.
static bool depends_on_itself(const Spec *spec, size_t index) {
    uint64_t reached = spec->parameters[index].when.tree->parameters;
    for (uint64_t before = 0; reached != before;) {
        before = reached;
        for (size_t i = 0; i < spec->parameter_count; i++)
            if (reached >> i & 1 && spec->parameters[i].when.tree)
                reached |= spec->parameters[i].when.tree->parameters;
    }
    return reached >> index & 1;
}

static bool read_condition(Reader *reader, Node node, size_t index) {
    Spec *spec = reader->spec;
    Parameter *parameter = &spec->parameters[index];
    Node when = node_member(node, "when"), otherwise = node_member(node, "otherwise");
    if (!read_formula(reader, when, MAY_USE_ALL, &parameter->when) ||
        (otherwise.json && !read_digit(otherwise, parameter, &parameter->inactive)))
        return false;
    if (depends_on_itself(spec, index))
        return node_fail(when,
                         "\"%.200s\" depends on %s itself, directly or through other conditions",
                         parameter->when.text, parameter->name);
    Formula constraint = pinning_constraint(reader, index);
    spec->constraints[spec->constraint_count++] = constraint;
    return constraint.tree || node_fail_within(when);
}

bool read_conditions(Reader *reader, Node parameters) {
    for (size_t i = 0; i < reader->spec->parameter_count; i++) {
        Node node = node_member_at(parameters, i);
        if (json_is_object(node.json) && !read_condition(reader, node, i))
            return false;
    }
    return true;
}
