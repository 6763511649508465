// A static_assert over parameters is a constraint, and as one it saves a compile.
#include "tuner/init/draft_parts.h"
#include "tuner/init/syntax.h"

static bool add_expression(SpecDraft *draft, const Syntax *syntax, bool is_whole, Text *text);

// C's "and" and "or" give 0 or 1, and Python's an operand, so they agree only as conditions.
static bool is_logical(const Syntax *syntax) {
    return syntax->kind == SYNTAX_BINARY && word_among(syntax->text, "&& ||");
}

static bool add_binary(SpecDraft *draft, const Syntax *syntax, Text *text) {
    const char *mark = word_among(syntax->text, "&&")   ? "and"
                       : word_among(syntax->text, "||") ? "or"
                       : word_among(syntax->text, "/")  ? "//"
                                                        : syntax->text;
    for (size_t i = 0; i < 2; i++) {
        const Syntax *part = syntax->parts[i];
        // In both languages the order is arithmetic, then comparisons, then "and".
        bool is_tighter = part->kind == SYNTAX_BINARY && !is_logical(part) &&
                          (is_logical(syntax) || (word_among(syntax->text, "== != < <= > >=") &&
                                                  word_among(part->text, "+ - * / %")));
        text_printf(text, i ? " %s " : "%.0s", mark);
        if ((is_logical(part) && !is_logical(syntax)) ||
            !add_expression(draft, part, is_tighter, text))
            return false;
    }
    return true;
}

static bool add_tree(SpecDraft *draft, const Syntax *syntax, bool is_whole, Text *text) {
    if (syntax->kind == SYNTAX_INTEGER) {
        text_printf(text, "%lld", (long long)syntax->integer);
        return true;
    }
    if (syntax->kind == SYNTAX_NAME && json_object_get(draft->parameters, syntax->text)) {
        text_add(text, syntax->text);
        return true;
    }
    if (syntax->kind == SYNTAX_NAME)
        return add_expression(draft, syntax_of_constant(draft->unit, syntax->text), is_whole, text);
    bool is_negation = syntax->kind == SYNTAX_UNARY && word_among(syntax->text, "!");
    text_printf(text, "%s%s", is_whole ? "" : "(", is_negation ? "not " : "");
    bool added = is_negation ? add_expression(draft, syntax->parts[0], false, text)
                             : syntax->kind == SYNTAX_BINARY && add_binary(draft, syntax, text);
    text_add(text, is_whole ? "" : ")");
    return added;
}

static bool add_expression(SpecDraft *draft, const Syntax *syntax, bool is_whole, Text *text) {
    if (!syntax || !unit_enter(draft->unit))
        return false;
    bool added = add_tree(draft, syntax, is_whole, text);
    unit_leave(draft->unit);
    return added;
}

static void add_constraint(SpecDraft *draft, const Token *condition, json_t *constraints) {
    const Syntax *syntax = syntax_read(draft->unit, &condition);
    AUTO_TEXT Text text = {0};
    int64_t constant;
    if (!syntax_constant(draft->unit, syntax, &constant) &&
        add_expression(draft, syntax, true, &text))
        json_array_intern(constraints, json_printable(text.bytes));
}

json_t *draft_constraints(SpecDraft *draft) {
    json_auto_t *constraints = json_array();
    for (size_t i = 0; i < draft->unit->assertion_count; i++)
        add_constraint(draft, draft->unit->assertions[i], constraints);
    // One in an inner block may be under an "if constexpr".
    const Global *function = draft->function;
    for (const Token *token = function->body + 1; token < function->to; token = token_next(token))
        if (token_is(token, "static_assert _Static_assert") && token_is(token + 1, "(") &&
            token_is(token - 1, "; { }"))
            add_constraint(draft, token + 2, constraints);
    return json_array_size(constraints) ? json_incref(constraints) : NULL;
}
