#include "tuner/init/syntax.h"

#include "core/element.h"
#include "tuner/init/types.h"

enum { TALLEST_TREE = 128 };

// From the loosest to the tightest.
static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                     "== !=", "< <= > >=", "<< >>", "+ -", "* / %"};

typedef struct {
    Unit *unit;
    const Token *next, *end;
} Parser;

static Syntax *leaf(Parser *parser, SyntaxKind kind, const Token *from, const char *text) {
    Syntax *syntax = arena_allocate(&parser->unit->arena, 1, sizeof *syntax);
    *syntax = (Syntax){kind, text, from, .to = parser->next};
    return syntax;
}

// NULL if either is, or if the tree gets too tall.
static Syntax *with_part(Parser *parser, Syntax *syntax, const Syntax *part) {
    if (!syntax || !part || part->height == TALLEST_TREE)
        return NULL;
    *PUSH(&parser->unit->arena, syntax->parts, syntax->count) = part;
    syntax->height = part->height >= syntax->height ? part->height + 1 : syntax->height;
    syntax->to = parser->next;
    return syntax;
}

static Syntax *branch(Parser *parser, SyntaxKind kind, const char *text, const Syntax *first) {
    return first ? with_part(parser, leaf(parser, kind, first->from, text), first) : NULL;
}

static Syntax *integer(Parser *parser, const Token *from, int64_t value) {
    Syntax *syntax = leaf(parser, SYNTAX_INTEGER, from, "");
    syntax->integer = value;
    return syntax;
}

static bool take(Parser *parser, const char *marks) {
    bool there = parser->next != parser->end && token_is(parser->next, marks);
    parser->next += there;
    return there;
}

static const Syntax *read_expression(Parser *parser);
static const Syntax *read_unary(Parser *parser);

// The type that fills the tokens, or NULL.
static const CType *type_between(Unit *unit, const Token *from, const Token *to) {
    CType type;
    if (!type_read(unit, &from, &type) || declarator_read(&from, &type) || from != to ||
        !(type.is_known || type.pointers))
        return NULL;
    return memcpy(arena_allocate(&unit->arena, 1, sizeof type), &type, sizeof type);
}

static const Syntax *cast(Parser *parser, const CType *type, const Syntax *operand) {
    Syntax *syntax = branch(parser, SYNTAX_CAST, "", operand);
    if (syntax)
        syntax->type = type;
    return syntax;
}

static const Syntax *read_bracketed(Parser *parser) {
    const Syntax *inner = take(parser, "( [") ? read_expression(parser) : NULL;
    return inner && take(parser, ") ]") ? inner : NULL;
}

static const Syntax *read_name(Parser *parser) {
    const Token *from = parser->next, *name, *arguments;
    take(parser, "::");
    do {
        take(parser, "template");
        name = parser->next;
        if (name->kind != TOKEN_WORD)
            return NULL;
        const Token *after = token_after_angles(name + 1);
        arguments = after && token_is(after, "( { :: ) , ;") ? name + 1 : NULL;
        parser->next = arguments ? after : name + 1;
    } while (take(parser, "::"));
    if (arguments && token_is(name, "static_cast reinterpret_cast const_cast")) {
        const CType *type = type_between(parser->unit, arguments + 1, parser->next - 1);
        return cast(parser, type, read_bracketed(parser));
    }
    if (token_is(parser->next, "{")) {
        parser->next = token_next(parser->next);
        return leaf(parser, SYNTAX_OPAQUE, from, "");
    }
    const CType *type =
        token_is(parser->next, "(") && token_is(token_find(parser->next + 1, ","), ")")
            ? type_between(parser->unit, from, parser->next)
            : NULL;
    if (type && !type->record && parser->next->span > 1)
        return cast(parser, type, read_bracketed(parser));
    Syntax *syntax = leaf(parser, SYNTAX_NAME, from, name->text);
    syntax->arguments = arguments;
    return syntax;
}

static const Syntax *read_primary(Parser *parser) {
    const Token *from = parser->next;
    int64_t value = token_is(from, "true");
    if (token_is(from, "("))
        return read_bracketed(parser);
    if (token_integer(from, &value) || token_is(from, "true false")) {
        parser->next++;
        return integer(parser, from, value);
    }
    if (from->kind == TOKEN_WORD || token_is(from, "::"))
        return read_name(parser);
    const Token *last = token_is(from, "[") ? token_find(from, "{ ;") : from;
    if (last->kind != TOKEN_NUMBER && last->kind != TOKEN_LITERAL && !token_is(last, "{"))
        return NULL;
    for (parser->next = token_next(last); parser->next->kind == TOKEN_LITERAL;)
        parser->next++;
    return leaf(parser, SYNTAX_OPAQUE, from, "");
}

static const Syntax *read_call(Parser *parser, const Syntax *callee) {
    Syntax *call = branch(parser, SYNTAX_CALL, callee->text, callee);
    if (take(parser, ")"))
        return call;
    do
        call = with_part(parser, call, read_expression(parser));
    while (call && take(parser, ","));
    return take(parser, ")") ? call : NULL;
}

static const Syntax *step(Parser *parser, const Token *mark, const Syntax *target) {
    return with_part(parser,
                     branch(parser, SYNTAX_ASSIGNMENT, token_is(mark, "++") ? "+" : "-", target),
                     integer(parser, mark, 1));
}

static const Syntax *read_postfix(Parser *parser) {
    const Syntax *syntax = read_primary(parser);
    while (syntax) {
        const Token *mark = parser->next;
        if (token_is(mark, "[")) {
            Syntax *index = branch(parser, SYNTAX_INDEX, "", syntax);
            syntax = with_part(parser, index, read_bracketed(parser));
        } else if (take(parser, "(")) {
            syntax = read_call(parser, syntax);
        } else if (token_is(mark, ". ->") && mark[1].kind == TOKEN_WORD) {
            parser->next += 2;
            syntax = branch(parser, SYNTAX_MEMBER, mark[1].text, syntax);
        } else if (take(parser, "++ --")) { // its value is that of (x += 1) - 1
            Syntax *before = branch(parser, SYNTAX_BINARY, token_is(mark, "++") ? "-" : "+",
                                    step(parser, mark, syntax));
            syntax = with_part(parser, before, integer(parser, mark, 1));
        } else {
            break;
        }
    }
    return syntax;
}

static const Syntax *read_prefixed(Parser *parser) {
    const Token *from = parser->next;
    if (take(parser, "++ --"))
        return step(parser, from, read_unary(parser));
    if (take(parser, "+ - ! ~ * &"))
        return branch(parser, SYNTAX_UNARY, from->text, read_unary(parser));
    const Token *bracket = from + token_is(from, "sizeof");
    const CType *type = token_is(bracket, "(")
                            ? type_between(parser->unit, bracket + 1, bracket + bracket->span)
                            : NULL;
    if (type)
        parser->next = token_next(bracket);
    if (bracket == from)
        return type ? cast(parser, type, read_unary(parser)) : read_postfix(parser);
    if (type && type->element != NO_ELEMENT && !type->pointers && !type->rank)
        return integer(parser, from,
                       (int64_t)(type_size((ElementType)type->element) * type->lanes));
    parser->next = type ? parser->next : bracket;
    return type || read_unary(parser) ? leaf(parser, SYNTAX_OPAQUE, parser->next, "") : NULL;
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

// The mark that comes next, with ">" joined to what touches it.
static const char *peek_operator(const Parser *parser, size_t *length) {
    const Token *mark = parser->next;
    *length = 1 + (mark != parser->end && mark + 1 != parser->end && token_is(mark, ">") &&
                   token_is(mark + 1, "> >=") && !mark[1].spaced);
    if (*length == 2)
        return token_is(mark + 1, ">") ? ">>" : ">>=";
    return mark == parser->end ? "" : mark->text;
}

static const Syntax *read_binary(Parser *parser, size_t level) {
    if (level == COUNT_OF(levels))
        return read_unary(parser);
    const Syntax *left = read_binary(parser, level + 1);
    size_t length;
    for (const char *mark;
         left && word_among(mark = peek_operator(parser, &length), levels[level]);) {
        parser->next += length;
        Syntax *both = branch(parser, SYNTAX_BINARY, mark, left);
        left = with_part(parser, both, read_binary(parser, level + 1));
    }
    return left;
}

static const Syntax *read_assignment(Parser *parser) {
    const Syntax *left = read_binary(parser, 0);
    size_t length;
    const char *mark = peek_operator(parser, &length);
    Syntax *whole;
    if (left && take(parser, "?")) {
        whole = with_part(parser, branch(parser, SYNTAX_CHOICE, "", left), read_expression(parser));
        if (!take(parser, ":"))
            return NULL;
    } else if (left && word_among(mark, ASSIGNMENT_MARKS " >>=")) {
        parser->next += length;
        whole = branch(parser, SYNTAX_ASSIGNMENT,
                       arena_copy(&parser->unit->arena, mark, strlen(mark) - (*mark != '=')), left);
    } else {
        return left;
    }
    return with_part(parser, whole, read_expression(parser));
}

static const Syntax *read_expression(Parser *parser) {
    return guarded(parser, read_assignment);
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

const Syntax *syntax_of_constant(Unit *unit, const char *name) {
    const Global *global = unit_global(unit, name);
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
    if (syntax->count && !syntax_constant(unit, syntax->parts[0], &a))
        return false;
    switch (syntax->kind) {
    case SYNTAX_INTEGER: *value = syntax->integer; return true;
    case SYNTAX_NAME: return syntax_constant(unit, syntax_of_constant(unit, syntax->text), value);
    case SYNTAX_CAST: *value = a; return syntax->type && syntax->type->element >= TYPE_I8;
    case SYNTAX_CHOICE: return syntax_constant(unit, syntax->parts[a ? 1 : 2], value);
    case SYNTAX_BINARY:
        return syntax_constant(unit, syntax->parts[1], &b) && fold(syntax->text, a, b, value);
    case SYNTAX_UNARY:
        *value = *syntax->text == '!' ? !a : ~a;
        return word_among(syntax->text, "! ~") ||
               (word_among(syntax->text, "+ -") && fold(syntax->text, 0, a, value));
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
