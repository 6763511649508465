#include "tuner/init/pointer_use.h"

enum { FARTHEST_CALL = 256 }; // tokens from a call's bracket to one of its arguments

// Functions of the compiler's own that take their arguments by value.
static const char by_value[] =
    "if while switch return __... abs fabs... min max fmin... fmax... fma... sqrt... rsqrt... "
    "exp... log... pow... sin sinf cos cosf tan... erf... floor... ceil... round... rint... isnan "
    "isinf atomic... printf make_... float double int";

static const Token *enclosing_bracket(const Token *token) {
    for (const Token *first = token; *token->text && first - token < FARTHEST_CALL; token--)
        if (token->span && first < token + token->span)
            return token;
    return NULL;
}

// Whether an element that stands alone between these tokens could be bound to a reference.
static bool may_be_referred_to(const Unit *unit, const Token *before, const Token *after) {
    if (token_is(before, "="))
        return token_is(before - 2, "& &&") && token_is(after, "; ,");
    if (!token_is(before, "( , ? :") || !token_is(after, ") , :"))
        return false;
    const Token *bracket = enclosing_bracket(before + 1);
    if (!bracket || !token_is(bracket, "("))
        return token_is(before, "? :") ? false : !bracket;
    const Token *callee = bracket - 1;
    if (token_is(callee, ">")) // a cast or a template
        return !token_is(callee - 1, "float double int") || !token_is(callee - 3, "static_cast");
    if (callee->kind == TOKEN_PUNCTUATOR)
        return token_is(token_next(bracket), "= += -= *= /= .");
    const Global *own = unit_global(unit, callee->text);
    return own && own->body ? tokens_hold(own->parameters, own->body, "& &&")
                            : !token_is(callee, by_value);
}

static void read_uses(const Unit *unit, const Token *token, const Token *end, const char *name,
                      bool is_field, PointerUse *use) {
    for (; token < end; token++) {
        if (!string_equal(token->text, name) || token_is(token - 1, ". ->") != is_field ||
            (is_field && token_is(token - 2, "threadIdx blockIdx blockDim gridDim")))
            continue;
        const Token *first = token, *after = token + 1;
        while (token_is(first - 1, ". ->"))
            first -= 2;
        use->escapes |= !token_is(after, "[") || !after->span;
        use->is_elementwise &= after->span == 2 && after[1].kind == TOKEN_WORD;
        while (token_is(after, "[") || (token_is(after, ".") && after[1].kind == TOKEN_WORD))
            after = token_is(after, ".") ? after + 2 : token_next(after);
        for (; token_is(first - 1, "(") && token_is(after, ")") &&
               first[-2].kind == TOKEN_PUNCTUATOR && !token_is(first - 2, ">");
             after++)
            first--;
        use->escapes |= token_is(first - 1, "&") || token_is(after, "( ->") ||
                        may_be_referred_to(unit, first - 1, after);
        use->is_written |= is_assigned_between(first - 1, after);
        use->is_read |= !token_is(after, "=");
    }
}

PointerUse pointer_use(const Unit *unit, const Global *function, const char *name, bool is_field) {
    PointerUse use = {.is_elementwise = true};
    read_uses(unit, function->body, function->to, name, is_field, &use);
    bool is_always_written = use.is_written;
    for (const Skipped *each = unit->skipped; each < unit->skipped + unit->skipped_count; each++)
        if (function->body < unit->tokens + each->position &&
            unit->tokens + each->position < function->to)
            read_uses(unit, each->from, each->to, name, is_field, &use);
    use.escapes |= is_field && !use.is_read && !use.is_written; // its struct may be passed on whole
    use.is_elementwise &= !use.escapes && (use.is_read || use.is_written);
    use.is_read |= use.is_written && !is_always_written; // the default leaves it as it was
    return use;
}
