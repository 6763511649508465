#include "tuner/init/globals.h"

#include "tuner/init/types.h"

static Global *add_global(Unit *unit, const char *scope, const Token *name, const Token *from) {
    Global *global = PUSH(&unit->arena, unit->globals, unit->global_count);
    *global = (Global){name, from, from,
                       .qualified = arena_printf(&unit->arena, "%s%s", scope, name->text)};
    return global;
}

static const Token *after_declaration(const Token *token) {
    const Token *end = token_find(token, "; {");
    return token_is(end, "; {") ? token_next(end) : end;
}

static const Token *read_function(Unit *unit, const char *scope, const Token *from,
                                  const Token *name, const Token *template) {
    const Token *body = token_find(name, "{ ;");
    if (!token_is(body, "{"))
        return after_declaration(body);
    Global *function = add_global(unit, scope, name, from);
    function->to = token_next(body);
    function->template = template;
    function->parameters = name + 1;
    function->body = body;
    function->is_kernel = tokens_hold(from, name, "__global__");
    function->is_static = tokens_hold(from, name, "static");
    function->is_host = !tokens_hold(from, name, "__global__ __device__ constexpr");
    return function->to;
}

// A name that two namespaces give to different types must not be taken for either.
static void blur_ambiguous_alias(Unit *unit) {
    Alias *last = &unit->aliases[--unit->alias_count];
    const CType *earlier = alias_find(unit, last->name);
    unit->alias_count++;
    if (earlier && earlier->is_known &&
        (earlier->element != last->type.element || earlier->record != last->type.record ||
         earlier->lanes != last->type.lanes || earlier->pointers != last->type.pointers))
        last->type = (CType){last->name, NO_ELEMENT, .is_known = true};
}

static const Token *read_declaration(Unit *unit, const char *scope, const Token *from) {
    const Token *template = token_is(from, "template") ? from + 1 : NULL;
    const Token *next = template ? token_after_angles(template) : from;
    size_t aliases = unit->alias_count;
    CType base = {0};
    if (!next || (template && token_is(next, "using")))
        return after_declaration(from);
    if (!alias_read(unit, &next) && !type_read(unit, &next, &base))
        return after_declaration(from);
    if (unit->alias_count > aliases) {
        Alias *alias = &unit->aliases[unit->alias_count - 1];
        if (template && alias->type.record)
            ((CStruct *)alias->type.record)->parameters = template;
        blur_ambiguous_alias(unit);
        Token *name = arena_allocate(&unit->arena, 1, sizeof *name);
        *name = *from;
        name->text = alias->name;
        add_global(unit, scope, name, from)->to = next;
    }
    if (token_is(from, "using typedef"))
        return next;
    for (;; next++) {
        CType type = base;
        const Token *name = declarator_read(&next, &type);
        if (name && next == name + 1 && token_is(next, "("))
            return read_function(unit, scope, from, name, template);
        if (!name || !token_is(next, "= , ; {"))
            return after_declaration(next);
        Global *variable = add_global(unit, scope, name, from);
        variable->type = type;
        variable->is_constant_memory =
            tokens_hold(from, name, "__constant__") && token_is(next, ", ;");
        if (type.is_const && !type.rank && !template && token_is(next, "= {"))
            variable->value = next + 1;
        variable->to = next = initializer_end(next);
        if (!token_is(next, ","))
            return next;
    }
}

static void read_scope(Unit *unit, const char *scope, const Token *token) {
    while (token->kind != TOKEN_END && !token_is(token, "}")) {
        const Token *start = token;
        token += token_is(token, "inline") && token_is(token + 1, "namespace");
        bool is_namespace = token_is(token, "namespace");
        bool is_linkage = token_is(token, "extern") && token[1].kind == TOKEN_LITERAL;
        const Token *brace = is_linkage     ? token + 2
                             : is_namespace ? token_find(token, "{ ;")
                                            : token;
        if ((is_namespace || is_linkage) && token_is(brace, "{")) {
            const char *name = is_linkage ? "" : tokens_spelling(&unit->arena, token + 1, brace);
            read_scope(unit, *name ? arena_printf(&unit->arena, "%s%s::", scope, name) : scope,
                       brace + 1);
            token = token_next(brace);
        } else if (token_is(token, "static_assert _Static_assert") && token_is(token + 1, "(")) {
            if (!token->in_library)
                *PUSH(&unit->arena, unit->assertions, unit->assertion_count) = token + 2;
            token = token_next(token + 1);
        } else {
            token = read_declaration(unit, scope, token);
        }
        if (token == start)
            token = token_next(token);
    }
}

void read_globals(Unit *unit) {
    read_scope(unit, "", unit->tokens);
}
