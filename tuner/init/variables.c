#include "tuner/init/variables.h"

#include "tuner/init/types.h"

static bool is_named(const Token *name, const Token *use) {
    return name && string_equal(name->text, use->text);
}

static void take_argument(const Frame *frame, const Token *list, size_t index,
                          const Token *default_value, const Token *end, Variable *variable) {
    variable->is_parameter = true;
    variable->frame = frame->caller;
    variable->from = list ? token_item(list, index, &variable->to) : NULL;
    if (!variable->from) {
        variable->from = default_value;
        variable->to = end;
    }
}

static void find_parameter(Unit *unit, const Frame *frame, const Token *use, Variable *variable) {
    const Token *next = frame->function->template, *end;
    TemplateParameter each;
    for (size_t i = 0; template_parameter_read(unit, &next, &each); i++) {
        if (!is_named(each.name, use))
            continue;
        variable->origin = each.name;
        take_argument(frame, frame->template_arguments, i, each.default_value, each.to, variable);
    }
    for (size_t i = 0;
         (next = token_item(frame->function->parameters, i, &end)) && !unit_is_exhausted(unit);
         i++) {
        CType type;
        const Token *name = type_read(unit, &next, &type) ? declarator_read(&next, &type) : NULL;
        unit->steps += i;
        if (!is_named(name, use))
            continue;
        *variable = (Variable){type, .origin = name};
        take_argument(frame, frame->arguments, i, token_is(next, "=") ? next + 1 : NULL, end,
                      variable);
    }
}

static void read_declaration(Unit *unit, const Frame *frame, const Token *next, const Token *use,
                             Variable *variable) {
    CType base;
    if (alias_read(unit, &next) || !starts_declaration(unit, next) ||
        !type_read(unit, &next, &base))
        return;
    do {
        CType type = base;
        const Token *name = declarator_read(&next, &type), *end = initializer_end(next);
        if (is_named(name, use) && end < use) {
            const Token *from = next + token_is(next, "=");
            bool has_braces = token_is(from, "{") && type.lanes != 3;
            *variable = (Variable){type, name, token_is(next, "= ( {") ? from + has_braces : NULL,
                                   end - has_braces, .frame = frame};
        }
        next = end;
    } while (token_is(next++, ","));
}

static bool encloses(const Token *bracket, const Token *use) {
    return bracket < use && use < bracket + bracket->span;
}

// The next token that runs whenever `use` does: it enters only the brackets that hold `use`, and
// the head of a loop around it.
static const Token *step_towards(const Token *token, const Token *use) {
    const Token *body = token_next(token);
    bool heads_loop = token_is(token, "(") && token_is(token - 1, "for") &&
                      (token_is(body, "{") ? encloses(body, use) : use < token_find(body, ";"));
    return encloses(token, use) || heads_loop ? token + 1 : body;
}

static bool starts_statement(const Token *token) {
    return token_is(token - 1, "; { }") || (token_is(token - 1, "(") && token_is(token - 2, "for"));
}

static bool is_changed_at(const Token *name, const Token *after) {
    return is_assigned_between(name - 1, after) ||
           (token_is(name - 1, "&") && token_is(name - 2, "( , )")) ||
           (token_is(name - 1, ">") && token_is(name - 2, ">") && token_is(after, "; >"));
}

static void follow_changes(Unit *unit, const Frame *frame, const Token *use, int axis,
                           Variable *variable) {
    const Token *certain = frame->function->body;
    for (const Token *token = certain; token < use; token++, unit->steps++) {
        while (certain < token)
            certain = step_towards(certain, use);
        if (token <= variable->origin || !is_named(token, use) || token_is(token - 1, ". -> ::"))
            continue;
        bool is_member = token_is(token + 1, ".");
        if (is_member && (axis == NO_AXIS || *token[2].text != 'x' + axis))
            continue;
        const Token *after = token + (is_member ? 3 : 1), *end = token_find(after, ";");
        if (!is_changed_at(token, after) || (token_is(after, "=") && use < end))
            continue;
        if (token == certain && token_is(after, "=") && starts_statement(token))
            *variable =
                (Variable){variable->type, token, after + 1, end, frame, .is_member = is_member};
        else
            variable->may_change = true;
    }
}

bool variable_find(Unit *unit, const Frame *frame, const Token *use, int axis, Variable *variable) {
    *variable = (Variable){.type.element = NO_ELEMENT};
    if (use->kind != TOKEN_WORD || unit_is_exhausted(unit))
        return false;
    find_parameter(unit, frame, use, variable);
    for (const Token *token = frame->function->body + 1; token < use && !unit_is_exhausted(unit);
         token = step_towards(token, use))
        if (starts_statement(token))
            read_declaration(unit, frame, token, use, variable);
    if (variable->origin)
        follow_changes(unit, frame, use, axis, variable);
    return variable->origin;
}
