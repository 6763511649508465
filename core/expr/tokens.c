#include "core/expr/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool expr_is_keyword(const char *word) {
    static const char *const keywords[] = {"and", "or",   "not",   "in",     "if", "else",
                                           "for", "True", "False", "lambda", NULL};
    return names_find(keywords, word) >= 0;
}

static size_t word_length(const char *start) {
    size_t length = 0;
    while (is_identifier_character(start[length]))
        length++;
    return length;
}

static int base_of(const char *number) {
    int pending = number[0] == '0' ? tolower((unsigned char)number[1]) : 0;
    return pending == 'x' ? 16 : pending == 'o' ? 8 : pending == 'b' ? 2 : 10;
}

static size_t number_length(const char *start) {
    size_t length = 1;
    while (is_identifier_character(start[length]) || start[length] == '.' ||
           (base_of(start) == 10 && (start[length] == '+' || start[length] == '-') &&
            tolower((unsigned char)start[length - 1]) == 'e'))
        length++;
    return length;
}

// Drops the base's prefix, and each underscore that is in a place where Python allows one.
static void copy_digits(const char *number, int base, Text *digits) {
    int (*is_digit)(int) = base == 16 ? isxdigit : isdigit;
    const char *start = base == 10 ? number : number + 2;
    for (const char *next = start; *next; next++)
        if (*next != '_' || !is_digit((unsigned char)next[1]) ||
            (next > start && !is_digit((unsigned char)next[-1])))
            text_append(digits, next, 1);
}

static bool read_number(Token *token, Error *error) {
    int base = base_of(token->text);
    AUTO_TEXT Text digits = {0};
    copy_digits(token->text, base, &digits);
    const char *text = text_string(&digits);
    bool real = base == 10 && strpbrk(text, ".eE");
    char *end = NULL;
    errno = 0;
    token->literal =
        real ? value_real(strtod(text, &end)) : value_integer(strtoll(text, &end, base));
    // strtod and strtoll would accept a second prefix, as in 0x0x1.
    if (*end || end == text || strpbrk(text, base == 16 ? "xX" : "xXbB"))
        return fail(error, ERROR_INPUT, "\"%s\" is not a number", token->text);
    if (!real && base == 10 && *text == '0' && token->literal.integer)
        return fail(error, ERROR_INPUT, "%s has a leading zero; an octal number starts with 0o",
                    token->text);
    return (real ? isfinite(token->literal.real) : errno == 0) ||
           fail(error, ERROR_INPUT, "%s does not fit in 64 bits", token->text);
}

static bool read_string(Arena *arena, const char *start, Token *token, Error *error) {
    const char *end = strchr(start + 1, *start);
    if (!end)
        return fail(error, ERROR_INPUT, "the string is never closed");
    token->text = arena_copy(arena, start, (size_t)(end - start) + 1);
    token->literal = (Value){.kind = VALUE_STRING,
                             .string = arena_copy(arena, start + 1, (size_t)(end - start) - 1)};
    return !strchr(token->text, '\\') ||
           fail(error, ERROR_INPUT, "a string cannot hold a backslash");
}

static bool read_symbol(const char *start, Token *token, Error *error) {
    static const char *const symbols[] = {
        "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "+", "-", "*", "/",
        "%",  "&",  "|",  "^",  "~",  "<",  ">",  "(",  ")", "[", "]", ","};
    static const char *const from_c[][2] = {
        {"&&", "and"}, {"||", "or"}, {"!", "not"}, {"=", "=="}, {"?", "a if condition else b"}};
    token->kind = TOKEN_SYMBOL;
    bool doubled = string_starts_with(start, "&&") || string_starts_with(start, "||");
    for (size_t i = 0; !doubled && i < COUNT_OF(symbols); i++) {
        token->text = symbols[i];
        if (string_starts_with(start, symbols[i]))
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(from_c); i++)
        if (string_starts_with(start, from_c[i][0]))
            return fail(error, ERROR_INPUT, "unexpected \"%s\"; write \"%s\", as in Python",
                        from_c[i][0], from_c[i][1]);
    int length = 1;
    while ((start[length] & 0xc0) == 0x80) // the rest of a UTF-8 character
        length++;
    return fail(error, ERROR_INPUT, "unexpected character \"%.*s\"", length, start);
}

static bool read_token(Arena *arena, const char *start, Token *token, Error *error) {
    token->kind = TOKEN_LITERAL;
    if (isdigit((unsigned char)start[0]) || (start[0] == '.' && isdigit((unsigned char)start[1]))) {
        token->text = arena_copy(arena, start, number_length(start));
        return read_number(token, error);
    }
    if (*start == '\'' || *start == '"')
        return read_string(arena, start, token, error);
    if (!is_identifier_character(*start))
        return read_symbol(start, token, error);
    token->text = arena_copy(arena, start, word_length(start));
    if (string_equal(token->text, "True") || string_equal(token->text, "False"))
        token->literal = value_bool(*start == 'T');
    else
        token->kind = expr_is_keyword(token->text) ? TOKEN_SYMBOL : TOKEN_NAME;
    return true;
}

Token *expr_tokenise(Arena *arena, const char *source, Error *error) {
    Token *tokens = NULL;
    size_t count = 0;
    for (const char *next = source;;) {
        while (isspace((unsigned char)*next))
            next++;
        Token *token = APPEND(tokens, count);
        *token = (Token){.kind = TOKEN_END, .text = "", .column = (size_t)(next - source) + 1};
        if (!*next)
            return tokens;
        if (!read_token(arena, next, token, error)) {
            error_prefix(error, "column %zu", token->column);
            free(tokens);
            return NULL;
        }
        next += strlen(token->text);
    }
}
