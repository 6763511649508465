#include "tuner/init/syntax.h"

#include <math.h>
#include <stdlib.h>

#include "core/device/element.h"
#include "tuner/init/types.h"

enum { TALLEST_TREE = 128 };

// From the loosest to the tightest.
static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                     "== !=", "< <= > >=", "<< >>", "+ -", "* / %"};

typedef struct {
    Unit *unit;
    const Token *next, *end;
} Parser;

const Syntax *syntax_make(Unit *unit, size_t count, Syntax syntax) {
    for (size_t i = 0; i < count; i++) {
        const Syntax *part = syntax.parts[i];
        if (!part || part->height == TALLEST_TREE)
            return NULL;
        syntax.height = part->height >= syntax.height ? part->height + 1 : syntax.height;
    }
    return memcpy(arena_allocate(&unit->arena, 1, sizeof syntax), &syntax, sizeof syntax);
}

const Syntax *syntax_integer(Unit *unit, int64_t value) {
    return syntax_make(unit, 0, (Syntax){SYNTAX_INTEGER, .integer = value});
}

static bool take(Parser *parser, const char *marks) {
    bool there = parser->next != parser->end && token_is(parser->next, marks);
    parser->next += there;
    return there;
}

static const Syntax *read_expression(Parser *parser);
static const Syntax *read_unary(Parser *parser);

// Whether a type fills the tokens.
static bool is_type_between(Unit *unit, const Token *from, const Token *to, CType *type) {
    return type_read(unit, &from, type) && !declarator_read(&from, type) && from == to &&
           (type->is_known || type->pointers);
}

static bool is_number(const CType *type) {
    return type->element != NO_ELEMENT && !type->pointers && !type->rank;
}

static const Syntax *cast(Parser *parser, const CType *type, const Syntax *operand) {
    if (!is_number(type))
        return NULL;
    SyntaxKind kind = type_is_float((ElementType)type->element) ? SYNTAX_REAL : SYNTAX_CAST;
    return syntax_make(parser->unit, 1, (Syntax){kind, .parts = {operand}});
}

static const Syntax *read_bracketed(Parser *parser) {
    const Syntax *inner = take(parser, "(") ? read_expression(parser) : NULL;
    return inner && take(parser, ")") ? inner : NULL;
}

static const Syntax *read_call(Parser *parser, const Token *name) {
    Syntax call = {SYNTAX_CALL, name->text, .token = name};
    size_t count = 0;
    while (count < COUNT_OF(call.parts) && take(parser, count ? "," : "("))
        call.parts[count++] = read_expression(parser);
    return take(parser, ")") ? syntax_make(parser->unit, count, call) : NULL;
}

// Or a cast that begins with a name, as static_cast<int>(N) and int(N) do.
static const Syntax *read_name(Parser *parser) {
    const Token *from = parser->next, *name;
    take(parser, "::");
    do {
        name = parser->next;
        if (name->kind != TOKEN_WORD)
            return NULL;
        parser->next++;
    } while (take(parser, "::"));
    CType type;
    const Token *after = token_after_angles(parser->next);
    if (after && token_is(after, "( { :: ) , ;")) {
        parser->next = after;
        if (token_is(name, "min max"))
            return read_call(parser, name);
        return token_is(name, "static_cast") &&
                       is_type_between(parser->unit, name + 2, after - 1, &type)
                   ? cast(parser, &type, read_bracketed(parser))
                   : NULL;
    }
    if (token_is(parser->next, "(") && is_type_between(parser->unit, from, parser->next, &type))
        return cast(parser, &type, read_bracketed(parser));
    if (token_is(parser->next, "("))
        return read_call(parser, name);
    Syntax syntax = {SYNTAX_NAME, name->text, .token = name};
    if (token_is(parser->next, ".") && token_is(parser->next + 1, "x y z")) {
        syntax.kind = SYNTAX_MEMBER;
        syntax.integer = *parser->next[1].text - 'x';
        parser->next += 2;
    }
    return token_is(parser->next, "{") ? NULL : syntax_make(parser->unit, 0, syntax);
}

static const Syntax *read_number(Parser *parser) {
    const Token *token = parser->next++;
    int64_t value = token_is(token, "true");
    if (token->kind == TOKEN_WORD || token_integer(token, &value))
        return syntax_integer(parser->unit, value);
    double real = strtod(token->text, NULL);
    if (real != floor(real) || real > INT32_MAX)
        return NULL;
    return syntax_make(
        parser->unit, 1,
        (Syntax){SYNTAX_REAL, .parts = {syntax_integer(parser->unit, (int64_t)real)}});
}

static const Syntax *read_primary(Parser *parser) {
    const Token *from = parser->next;
    if (from->kind == TOKEN_NUMBER || token_is(from, "true false"))
        return read_number(parser);
    const Syntax *syntax = token_is(from, "(") ? read_bracketed(parser) : read_name(parser);
    return token_is(parser->next, "( [ . -> ++ --") ? NULL : syntax;
}

static const Syntax *read_prefixed(Parser *parser) {
    const Token *from = parser->next;
    if (take(parser, "+ - ! ~"))
        return syntax_make(parser->unit, 1,
                           (Syntax){SYNTAX_UNARY, from->text, .parts = {read_unary(parser)}});
    const Token *bracket = from + token_is(from, "sizeof");
    CType type;
    if (!token_is(bracket, "(") ||
        !is_type_between(parser->unit, bracket + 1, bracket + bracket->span, &type))
        return bracket == from ? read_primary(parser) : NULL;
    parser->next = token_next(bracket);
    if (bracket == from)
        return cast(parser, &type, read_unary(parser));
    return is_number(&type)
               ? syntax_integer(parser->unit,
                                (int64_t)(type_size((ElementType)type.element) * type.lanes))
               : NULL;
}

static const Syntax *guarded(Parser *parser, const Syntax *(*read)(Parser *)) {
    if (!unit_enter(parser->unit))
        return NULL;
    const Syntax *syntax = read(parser);
    unit_leave(parser->unit);
    return syntax;
}

static const Syntax *read_unary(Parser *parser) {
    return guarded(parser, read_prefixed);
}

// The next operator. Two adjacent ">" count as one.
static const char *peek_operator(const Parser *parser, size_t *length) {
    const Token *mark = parser->next;
    *length = 1 + (mark != parser->end && mark + 1 != parser->end && token_is(mark, ">") &&
                   token_is(mark + 1, ">") && !mark[1].spaced);
    return *length == 2 ? ">>" : mark == parser->end ? "" : mark->text;
}

static const Syntax *read_binary(Parser *parser, size_t level) {
    if (level == COUNT_OF(levels))
        return read_unary(parser);
    const Syntax *left = read_binary(parser, level + 1);
    size_t length;
    for (const char *mark;
         left && word_among(mark = peek_operator(parser, &length), levels[level]);) {
        parser->next += length;
        const Syntax *right = read_binary(parser, level + 1);
        left = syntax_make(parser->unit, 2, (Syntax){SYNTAX_BINARY, mark, .parts = {left, right}});
    }
    return left;
}

static const Syntax *read_choice(Parser *parser) {
    const Syntax *condition = read_binary(parser, 0);
    if (!condition || !take(parser, "?"))
        return condition;
    const Syntax *chosen = read_expression(parser);
    const Syntax *other = chosen && take(parser, ":") ? read_expression(parser) : NULL;
    return syntax_make(parser->unit, 3,
                       (Syntax){SYNTAX_CHOICE, .parts = {condition, chosen, other}});
}

static const Syntax *read_expression(Parser *parser) {
    return guarded(parser, read_choice);
}

const Syntax *syntax_read(Unit *unit, const Token **next) {
    Parser parser = {unit, *next, NULL};
    const Syntax *syntax = read_expression(&parser);
    *next = syntax ? parser.next : *next;
    return syntax;
}

const Syntax *syntax_read_between(Unit *unit, const Token *from, const Token *to) {
    Parser parser = {unit, from, to};
    const Syntax *syntax = read_expression(&parser);
    return parser.next == to ? syntax : NULL;
}

const Syntax *syntax_of_constant(Unit *unit, const Syntax *name) {
    if (!name->token || json_object_get(unit->parameters, name->text))
        return NULL;
    if (name->token->is_fixed)
        return syntax_integer(unit, name->token->value);
    const Global *global = unit_global(unit, name->text);
    const Token *value = global ? global->value : NULL;
    return value ? syntax_read(unit, &value) : NULL;
}

static bool fold(const char *mark, int64_t a, int64_t b, int64_t *value) {
    if ((*mark == '/' || *mark == '%') && (!b || a == INT64_MIN))
        return false;
    if (word_among(mark, "<< >>") && (b < 0 || b > 62))
        return false;
    if (word_among(mark, "* <<"))
        return !__builtin_mul_overflow(a, *mark == '*' ? b : INT64_C(1) << b, value);
    switch (*mark) {
    case '+': return !__builtin_add_overflow(a, b, value);
    case '-': return !__builtin_sub_overflow(a, b, value);
    case '/': *value = a / b; break;
    case '%': *value = a % b; break;
    case '&': *value = mark[1] ? a && b : a & b; break;
    case '|': *value = mark[1] ? a || b : a | b; break;
    case '^': *value = a ^ b; break;
    case '=': *value = a == b; break;
    case '!': *value = a != b; break;
    case '<': *value = mark[1] ? a <= b : a < b; break;
    default: *value = mark[1] == '>' ? a >> b : mark[1] ? a >= b : a > b;
    }
    return true;
}

static bool constant(Unit *unit, const Syntax *syntax, int64_t *value) {
    int64_t a = 0, b;
    if (syntax->parts[0] && !syntax_constant(unit, syntax->parts[0], &a))
        return false;
    switch (syntax->kind) {
    case SYNTAX_INTEGER: *value = syntax->integer; return true;
    case SYNTAX_NAME: return syntax_constant(unit, syntax_of_constant(unit, syntax), value);
    case SYNTAX_INPUT:
        *value = syntax->input->value;
        return syntax->input->has_value && !syntax->input->spec_name && !syntax->input->may_change;
    case SYNTAX_CAST: *value = a; return true;
    case SYNTAX_CHOICE: return syntax_constant(unit, syntax->parts[a ? 1 : 2], value);
    case SYNTAX_BINARY:
        return syntax_constant(unit, syntax->parts[1], &b) && fold(syntax->text, a, b, value);
    case SYNTAX_UNARY:
        *value = *syntax->text == '!' ? !a : ~a;
        return word_among(syntax->text, "! ~") || fold(syntax->text, 0, a, value);
    case SYNTAX_CALL:
        if (!word_among(syntax->text, "min max ceil_div") || syntax->parts[2] ||
            !syntax_constant(unit, syntax->parts[1], &b))
            return false;
        if (string_equal(syntax->text, "ceil_div"))
            return a > 0 && b > 0 && fold("+", (a - 1) / b, 1, value);
        *value = (a < b) == string_equal(syntax->text, "min") ? a : b;
        return true;
    default: return false;
    }
}

bool syntax_constant(Unit *unit, const Syntax *syntax, int64_t *value) {
    if (!syntax || !unit_enter(unit))
        return false;
    bool known = constant(unit, syntax, value);
    unit_leave(unit);
    return known;
}
