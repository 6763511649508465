#include "tuner/init/formula.h"

static bool is_binary(const Syntax *syntax, const char *marks) {
    return syntax && syntax->kind == SYNTAX_BINARY && word_among(syntax->text, marks);
}

static bool is_integer(const Syntax *syntax, int64_t value) {
    return syntax->kind == SYNTAX_INTEGER && syntax->integer == value;
}

static bool are_same(Unit *unit, const Syntax *a, const Syntax *b) {
    if (!a || !b || !unit_enter(unit))
        return !a && !b;
    bool same = a->kind == b->kind && a->integer == b->integer && a->input == b->input &&
                string_equal(a->text ? a->text : "", b->text ? b->text : "");
    for (size_t i = 0; i < COUNT_OF(a->parts); i++)
        same = same && are_same(unit, a->parts[i], b->parts[i]);
    unit_leave(unit);
    return same;
}

static const Syntax *ceil_div(Unit *unit, const Syntax *a, const Syntax *b) {
    return syntax_make(unit, 2, (Syntax){SYNTAX_CALL, "ceil_div", .parts = {a, b}});
}

// The n of n + d - 1 and its like, or NULL.
static const Syntax *before_rounding(Unit *unit, const Syntax *sum, const Syntax *divisor) {
    const Syntax *left = sum->parts[0], *right = sum->parts[1];
    if (is_binary(sum, "-") && is_integer(right, 1) && is_binary(left, "+"))
        return are_same(unit, left->parts[1], divisor)   ? left->parts[0]
               : are_same(unit, left->parts[0], divisor) ? left->parts[1]
                                                         : NULL;
    if (!is_binary(sum, "+"))
        return NULL;
    if (is_binary(right, "-") && is_integer(right->parts[1], 1) &&
        are_same(unit, right->parts[0], divisor))
        return left;
    return divisor->kind == SYNTAX_INTEGER && divisor->integer > 0 &&
                   is_integer(right, divisor->integer - 1)
               ? left
               : NULL;
}

static const Syntax *unreal(const Syntax *syntax) {
    return syntax->kind == SYNTAX_REAL ? syntax->parts[0] : syntax;
}

const Syntax *with_ceil_div(Unit *unit, const Syntax *syntax) {
    const Syntax *left = syntax ? syntax->parts[0] : NULL, *count;
    if (!left)
        return syntax;
    if (is_binary(syntax, "/") && (count = before_rounding(unit, left, syntax->parts[1])))
        return ceil_div(unit, count, syntax->parts[1]);
    for (size_t i = 0; i < 2 && is_binary(syntax, "+"); i++) { // (n - 1) / d + 1
        const Syntax *quotient = syntax->parts[i], *less = quotient->parts[0];
        if (is_integer(syntax->parts[!i], 1) && is_binary(quotient, "/") && is_binary(less, "-") &&
            is_integer(less->parts[1], 1))
            return ceil_div(unit, less->parts[0], quotient->parts[1]);
    }
    if (syntax->kind == SYNTAX_CALL && word_among(syntax->text, "ceil ceilf") &&
        is_binary(left, "/") &&
        (left->parts[0]->kind == SYNTAX_REAL || left->parts[1]->kind == SYNTAX_REAL))
        return ceil_div(unit, unreal(left->parts[0]), unreal(left->parts[1]));
    return syntax;
}

static bool add_expression(Unit *unit, const Syntax *syntax, bool is_whole, Text *text);

static bool add_binary(Unit *unit, const Syntax *syntax, Text *text) {
    const char *mark = is_binary(syntax, "&&")   ? "and"
                       : is_binary(syntax, "||") ? "or"
                       : is_binary(syntax, "/")  ? "//"
                                                 : syntax->text;
    bool is_logical = is_binary(syntax, "&& ||");
    for (size_t i = 0; i < 2; i++) {
        const Syntax *part = syntax->parts[i];
        // C's "and" and "or" give 0 or 1, and Python's an operand, so they agree only as
        // conditions.
        if (is_binary(part, "&& ||") && !is_logical)
            return false;
        // In both languages the order is products, sums, comparisons, and then "and".
        bool is_tighter = is_logical ? !is_binary(part, "&& ||") && part->kind == SYNTAX_BINARY
                          : is_binary(syntax, "== != < <= > >=") ? is_binary(part, "+ - * / %")
                          : is_binary(syntax, "+ -")
                              ? is_binary(part, "* / %") || (!i && is_binary(part, "+ -"))
                              : !i && is_binary(syntax, "*") && is_binary(part, "*");
        text_printf(text, i ? " %s " : "%.0s", mark);
        if (!add_expression(unit, part, is_tighter, text))
            return false;
    }
    return true;
}

// Writes the pattern, with part 0, 1 or 2 in place of each digit.
static bool add_pattern(Unit *unit, const Syntax *syntax, const char *pattern, Text *text) {
    for (; *pattern; pattern++)
        if (!strchr("012", *pattern))
            text_append(text, pattern, 1);
        else if (!add_expression(unit, syntax->parts[*pattern - '0'], syntax->kind == SYNTAX_CALL,
                                 text))
            return false;
    return true;
}

static bool add_operation(Unit *unit, const Syntax *syntax, Text *text) {
    if (syntax->kind == SYNTAX_UNARY)
        return word_among(syntax->text, "! -") &&
               add_pattern(unit, syntax, *syntax->text == '!' ? "not 0" : "-0", text);
    if (syntax->kind == SYNTAX_CHOICE)
        return add_pattern(unit, syntax, "1 if 0 else 2", text);
    return syntax->kind == SYNTAX_BINARY && add_binary(unit, syntax, text);
}

static bool add_tree(Unit *unit, const Syntax *syntax, bool is_whole, Text *text) {
    int64_t value;
    const Input *input = syntax->input;
    if (syntax_constant(unit, syntax, &value)) {
        text_printf(text, value < 0 && !is_whole ? "(%lld)" : "%lld", (long long)value);
        return true;
    }
    if (input || (syntax->kind == SYNTAX_NAME && json_object_get(unit->parameters, syntax->text))) {
        const char *name = input ? input->spec_name : syntax->text;
        text_add(text, name ? name : "");
        return name;
    }
    if (syntax->kind == SYNTAX_NAME)
        return add_expression(unit, syntax_of_constant(unit, syntax), is_whole, text);
    if (syntax->kind == SYNTAX_CALL) {
        text_add(text, syntax->text);
        return word_among(syntax->text, "min max ceil_div") && !syntax->parts[2] &&
               add_pattern(unit, syntax, "(0, 1)", text);
    }
    text_add(text, is_whole ? "" : "(");
    bool added = add_operation(unit, syntax, text);
    text_add(text, is_whole ? "" : ")");
    return added;
}

static bool add_expression(Unit *unit, const Syntax *syntax, bool is_whole, Text *text) {
    if (!syntax || !unit_enter(unit))
        return false;
    bool added = add_tree(unit, syntax, is_whole, text);
    unit_leave(unit);
    return added;
}

json_t *formula_of(Unit *unit, const Syntax *syntax) {
    AUTO_TEXT Text text = {0};
    int64_t value;
    if (syntax_constant(unit, syntax, &value))
        return json_integer(value);
    return add_expression(unit, syntax, true, &text) ? json_printable(text.bytes) : NULL;
}
