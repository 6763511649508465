// Recursive descent, with one function for each level of Python's precedence, loosest first.
#include <string.h>

#include <stdlib.h>

#include "core/expr/builtins.h"
#include "core/expr/tokens.h"

enum { LONGEST_SOURCE = 256 << 10, MOST_TERMS = 100000 };

typedef struct LoopName {
    const char *name;
    const struct LoopName *outer;
} LoopName;

typedef struct {
    Arena *arena;
    const Token *token; // the next one
    const Binding *bindings;
    size_t binding_count;
    const LoopName *loop;
    int nesting;
    Error *error;
} Parser;

static const Expr *parse_conditional(Parser *parser);
static const Expr *parse_or(Parser *parser);

static bool is_symbol(const Token *token, const char *symbol) {
    return token->kind == TOKEN_SYMBOL && string_equal(token->text, symbol);
}

static bool accept(Parser *parser, const char *symbol) {
    bool found = is_symbol(parser->token, symbol);
    parser->token += found;
    return found;
}

static void *unexpected(Parser *parser, const char *wanted) {
    if (parser->token->kind == TOKEN_END)
        error_set(parser->error, ERROR_INPUT, "expected %s, but the expression ends", wanted);
    else
        error_set(parser->error, ERROR_INPUT, "expected %s, not \"%s\"", wanted,
                  parser->token->text);
    return NULL;
}

static bool expect(Parser *parser, const char *symbol) {
    AUTO_FREE char *quoted = string_printf("\"%s\"", symbol);
    return accept(parser, symbol) || unexpected(parser, quoted);
}

static void *too_deep(Parser *parser) {
    error_set(parser->error, ERROR_INPUT, "the expression is nested more than %d deep",
              DEEPEST_NESTING);
    return NULL;
}

// Gives NULL if any operand is NULL, which passes a failure up the tree.
static const Expr *node(Parser *parser, Expr form, const Expr *const *operands, size_t count) {
    form.operands = arena_allocate(parser->arena, count, sizeof(const Expr *));
    form.operand_count = count;
    for (size_t i = 0; i < count; i++) {
        if (!operands[i])
            return NULL;
        form.operands[i] = operands[i];
        form.needs |= operands[i]->needs;
        form.parameters |= operands[i]->parameters;
        if (operands[i]->depth >= form.depth)
            form.depth = operands[i]->depth + 1;
        form.terms += operands[i]->terms + 1;
        if (form.terms > MOST_TERMS) {
            error_set(parser->error, ERROR_INPUT,
                      "the expression has more than %d terms, with its names written out",
                      MOST_TERMS);
            return NULL;
        }
    }
    if (form.depth > DEEPEST_NESTING)
        return too_deep(parser);
    return memcpy(arena_allocate(parser->arena, 1, sizeof form), &form, sizeof form);
}

static const Expr *constant(Parser *parser, Value value) {
    return node(parser, (Expr){.kind = EXPR_CONSTANT, .constant = value}, NULL, 0);
}

static const Expr *pair(Parser *parser, ExprKind kind, const Expr *a, const Expr *b) {
    return node(parser, (Expr){.kind = kind}, (const Expr *[]){a, b}, 2);
}

static const Expr *operation(Parser *parser, Operation which, const Expr *a, const Expr *b) {
    return node(parser, (Expr){.kind = EXPR_OPERATION, .operation = which}, (const Expr *[]){a, b},
                2);
}

static const Expr *nested(Parser *parser, const Expr *(*parse)(Parser *)) {
    const Expr *expr = ++parser->nesting > DEEPEST_NESTING ? too_deep(parser) : parse(parser);
    parser->nesting--;
    return expr;
}

// Items separated by commas, up to and including the closing bracket.
static const Expr *parse_items(Parser *parser, Expr form, const char *closer) {
    AUTO_FREE const Expr **items = NULL;
    size_t count = 0;
    while (!accept(parser, closer)) {
        const Expr *item = nested(parser, parse_conditional);
        if (!item)
            return NULL;
        *APPEND(items, count) = item;
        if (!accept(parser, ",") && !is_symbol(parser->token, closer) && !expect(parser, closer))
            return NULL;
    }
    return node(parser, form, items, count);
}

// Finds the "for" that makes the bracket just opened a comprehension, if there is one.
static const Token *find_for(const Token *token) {
    for (int depth = 0; token->kind != TOKEN_END && depth >= 0; token++) {
        if (depth == 0 && is_symbol(token, "for"))
            return token;
        depth += is_symbol(token, "(") + is_symbol(token, "[");
        depth -= is_symbol(token, ")") + is_symbol(token, "]");
    }
    return NULL;
}

static const Expr *parse_comprehension(Parser *parser, const Token *keyword) {
    if (keyword[1].kind != TOKEN_NAME) {
        parser->token = keyword + 1;
        return unexpected(parser, "a name");
    }
    // The item and the condition see the loop's variable; the sequence does not.
    LoopName loop = {keyword[1].text, parser->loop};
    const Expr *parts[3] = {0};
    parser->loop = &loop;
    parts[0] = nested(parser, parse_conditional);
    parser->loop = loop.outer;
    if (!parts[0] || !expect(parser, "for"))
        return NULL;
    parser->token++;
    parts[1] = expect(parser, "in") ? nested(parser, parse_or) : NULL;
    size_t count = 2;
    if (parts[1] && accept(parser, "if")) {
        parser->loop = &loop;
        parts[count++] = nested(parser, parse_or);
        parser->loop = loop.outer;
    }
    const Expr *expr = node(parser, (Expr){.kind = EXPR_COMPREHENSION}, parts, count);
    return expr && expect(parser, "]") ? expr : NULL;
}

// float('inf') and similar calls become constants. They are flagged, since only some formulas may
// hold them.
static const Expr *fold_infinity(Parser *parser, const Expr *call) {
    const Expr *text = call->operands[0];
    if (text->kind != EXPR_CONSTANT || text->constant.kind != VALUE_STRING ||
        names_find(NAMES("inf", "+inf", "-inf", "nan"), text->constant.string) < 0)
        return call;
    Value value = value_real(strtod(text->constant.string, NULL));
    return node(parser, (Expr){.kind = EXPR_CONSTANT, .constant = value, .needs = NEEDS_INFINITY},
                NULL, 0);
}

static const Expr *parse_call(Parser *parser) {
    const Token *name = parser->token;
    const Function *function = function_find(name->text, parser->error);
    if (!function)
        return NULL;
    parser->token += 2;
    const Expr *call = parse_items(parser, (Expr){.kind = EXPR_CALL, .function = function}, ")");
    if (call && (call->operand_count < function->fewest_arguments ||
                 call->operand_count > function->most_arguments)) {
        parser->token = name;
        error_set(parser->error, ERROR_INPUT, "%s() cannot take %zu arguments", name->text,
                  call->operand_count);
        return NULL;
    }
    return call && string_equal(name->text, "float") ? fold_infinity(parser, call) : call;
}

static const Expr *parse_name(Parser *parser) {
    const char *name = parser->token->text;
    size_t levels_out = 0;
    for (const LoopName *loop = parser->loop; loop; loop = loop->outer, levels_out++) {
        if (string_equal(loop->name, name)) {
            parser->token++;
            return node(parser, (Expr){.kind = EXPR_LOOP_VARIABLE, .slot = levels_out}, NULL, 0);
        }
    }
    for (size_t i = 0; i < parser->binding_count; i++) {
        if (string_equal(parser->bindings[i].name, name)) {
            parser->token++;
            return parser->bindings[i].meaning;
        }
    }
    if (string_equal(name, "None")) { // not a keyword, so a spec may give the name a meaning
        parser->token++;
        return constant(parser, (Value){.kind = VALUE_NONE});
    }
    AUTO_FREE const char **known = allocate(parser->binding_count + 1, sizeof *known);
    for (size_t i = 0; i < parser->binding_count; i++)
        known[i] = parser->bindings[i].name;
    error_unknown_name(parser->error, "name", name, known);
    return NULL;
}

static const Expr *parse_atom(Parser *parser) {
    if (parser->token->kind == TOKEN_LITERAL)
        return constant(parser, parser->token++->literal);
    if (parser->token->kind == TOKEN_NAME)
        return is_symbol(parser->token + 1, "(") ? parse_call(parser) : parse_name(parser);
    if (accept(parser, "[")) {
        const Token *keyword = find_for(parser->token);
        return keyword ? parse_comprehension(parser, keyword)
                       : parse_items(parser, (Expr){.kind = EXPR_LIST}, "]");
    }
    if (!accept(parser, "("))
        return unexpected(parser, "a value");
    const Expr *tuple = parse_items(parser, (Expr){.kind = EXPR_LIST}, ")");
    bool only_groups = tuple && tuple->operand_count == 1 && !is_symbol(parser->token - 2, ",");
    return only_groups ? tuple->operands[0] : tuple;
}

static const Expr *parse_unary(Parser *parser) {
    // Subtracting from zero would lose the sign of -0.0.
    static const struct {
        const char *symbol;
        Operation operation;
        int left;
    } prefixes[] = {{"-", OP_MULTIPLY, -1}, {"+", OP_MULTIPLY, 1}, {"~", OP_BIT_XOR, -1}};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (accept(parser, prefixes[i].symbol))
            return operation(parser, prefixes[i].operation,
                             constant(parser, value_integer(prefixes[i].left)),
                             nested(parser, parse_unary));

    const Expr *expr = parse_atom(parser);
    while (expr && accept(parser, "[")) {
        expr = operation(parser, OP_INDEX, expr, nested(parser, parse_conditional));
        if (expr && !expect(parser, "]"))
            return NULL;
    }
    if (expr && accept(parser, "**"))
        return operation(parser, OP_POWER, expr, nested(parser, parse_unary));
    return expr;
}

static bool accept_operation(Parser *parser, Operation first, Operation last, Operation *found) {
    for (*found = first; *found <= last; ++*found)
        if (accept(parser, operation_symbols[*found]))
            return true;
    return false;
}

static const Expr *parse_binary(Parser *parser, size_t level) {
    static const Operation levels[][2] = {{OP_BIT_OR, OP_BIT_OR},   {OP_BIT_XOR, OP_BIT_XOR},
                                          {OP_BIT_AND, OP_BIT_AND}, {OP_SHIFT_LEFT, OP_SHIFT_RIGHT},
                                          {OP_ADD, OP_SUBTRACT},    {OP_MULTIPLY, OP_MODULO}};
    if (level == COUNT_OF(levels))
        return parse_unary(parser);
    const Expr *expr = parse_binary(parser, level + 1);
    Operation found;
    while (expr && accept_operation(parser, levels[level][0], levels[level][1], &found))
        expr = operation(parser, found, expr, parse_binary(parser, level + 1));
    return expr;
}

static bool is_name(const Token *token, const char *name) {
    return token->kind == TOKEN_NAME && string_equal(token->text, name);
}

// Only None has an identity, so "is" must come before it.
static bool accept_identity(Parser *parser, Operation *found) {
    if (!is_name(parser->token, "is"))
        return false;
    bool negated = is_symbol(parser->token + 1, "not");
    if (!is_name(parser->token + 1 + negated, "None"))
        return false;
    parser->token += 1 + negated;
    *found = negated ? OP_NOT_EQUAL : OP_EQUAL;
    return true;
}

static bool accept_comparison(Parser *parser, Operation *found) {
    if (accept_identity(parser, found))
        return true;
    if (!is_symbol(parser->token, "not") || !is_symbol(parser->token + 1, "in"))
        return accept_operation(parser, OP_EQUAL, OP_IN, found);
    parser->token += 2;
    *found = OP_NOT_IN;
    return true;
}

static const Expr *parse_comparison(Parser *parser) {
    const Expr *left = parse_binary(parser, 0), *chain = left;
    Operation found;
    for (bool first = true; chain && accept_comparison(parser, &found); first = false) {
        const Expr *right = parse_binary(parser, 0);
        const Expr *link = operation(parser, found, left, right);
        chain = first ? link : pair(parser, EXPR_AND, chain, link);
        left = right;
    }
    return chain;
}

static const Expr *parse_not(Parser *parser) {
    if (!accept(parser, "not"))
        return parse_comparison(parser);
    return node(parser, (Expr){.kind = EXPR_NOT}, (const Expr *[]){nested(parser, parse_not)}, 1);
}

static const Expr *parse_and(Parser *parser) {
    const Expr *expr = parse_not(parser);
    while (expr && accept(parser, "and"))
        expr = pair(parser, EXPR_AND, expr, parse_not(parser));
    return expr;
}

static const Expr *parse_or(Parser *parser) {
    const Expr *expr = parse_and(parser);
    while (expr && accept(parser, "or"))
        expr = pair(parser, EXPR_OR, expr, parse_and(parser));
    return expr;
}

static const Expr *parse_conditional(Parser *parser) {
    const Expr *then = parse_or(parser);
    if (!then || !accept(parser, "if"))
        return then;
    const Expr *condition = parse_or(parser);
    if (!condition || !expect(parser, "else"))
        return NULL;
    return node(parser, (Expr){.kind = EXPR_CONDITIONAL},
                (const Expr *[]){condition, then, nested(parser, parse_conditional)}, 3);
}

const Expr *expr_parse(Arena *arena, const char *source, const Binding *bindings,
                       size_t binding_count, Error *error) {
    if (strlen(source) > LONGEST_SOURCE) {
        error_set(error, ERROR_INPUT, "the expression is longer than %d KiB", LONGEST_SOURCE >> 10);
        return NULL;
    }
    AUTO_FREE Token *tokens = expr_tokenise(arena, source, error);
    if (!tokens)
        return NULL;
    Parser parser = {arena, tokens, bindings, binding_count, .error = error};
    const Expr *expr = parse_conditional(&parser);
    if (expr && parser.token->kind != TOKEN_END)
        expr = unexpected(&parser, "an operator");
    if (!expr)
        error_prefix(error, "column %zu", parser.token->column);
    return expr;
}
