#include "tuner/init/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "core/formats/source_scan.h"

enum { DEEPEST_BRACKETS = 128, LONGEST_TEMPLATE_LIST = 512, FIRST_CAPACITY = 8 };

void *arena_grow(Arena *arena, void *items, size_t count, size_t size) {
    if (items && (count < FIRST_CAPACITY || count & (count - 1))) {
        memset((char *)items + count * size, 0, size);
        return items;
    }
    void *larger = arena_allocate(arena, items ? 2 * count : FIRST_CAPACITY, size);
    return items ? memcpy(larger, items, count * size) : larger;
}

const char *arena_printf(Arena *arena, const char *format, ...) {
    AUTO_TEXT Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return arena_copy(arena, text_string(&text), text.length);
}

static size_t number_length(const char *start) {
    const char *next = start + 1;
    while (is_identifier_character(*next) || *next == '.' || *next == '\'' ||
           ((*next == '+' || *next == '-') && strchr("eEpP", next[-1])))
        next++;
    return (size_t)(next - start);
}

static size_t punctuator_length(const char *start) {
    for (const char *const *mark =
             NAMES("<<<", "<<=", "...", "::", "->", "++", "--", "<<", "<=", ">=", "==", "!=", "&&",
                   "||", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##");
         *mark; mark++)
        if (string_starts_with(start, *mark))
            return strlen(*mark);
    return 1;
}

static TokenKind classify(SourceToken *found, bool within_directive) {
    const char *start = found->start;
    if (found->kind == SOURCE_END)
        return TOKEN_END;
    if (string_starts_with(start, "R\"(") && strstr(start, ")\"")) {
        found->length = (size_t)(strstr(start, ")\"") + 2 - start);
        return TOKEN_LITERAL;
    }
    if (found->kind == SOURCE_WORD)
        return TOKEN_WORD;
    if (found->kind == SOURCE_DIRECTIVE && !within_directive)
        return TOKEN_DIRECTIVE;
    if (*start == '"' || *start == '\'')
        return TOKEN_LITERAL;
    bool number = isdigit((unsigned char)start[*start == '.']);
    found->length = number ? number_length(start) : punctuator_length(start);
    return number ? TOKEN_NUMBER : TOKEN_PUNCTUATOR;
}

Token *tokens_read(Arena *arena, const char *text, Token start, bool within_directive) {
    Token *tokens = NULL, token = start;
    size_t count = 0;
    for (const char *next = text, *counted = text;;) {
        SourceToken found = source_token(next);
        token.kind = classify(&found, within_directive);
        token.spaced = found.start > next;
        for (; counted < found.start; counted++)
            token.line += *counted == '\n';
        next = found.start + found.length;
        if (*found.start == '\\')
            continue;
        token.text = arena_copy(arena, found.start, found.length);
        *PUSH(arena, tokens, count) = token;
        if (token.kind == TOKEN_END)
            return tokens;
    }
}

static bool unpaired(const Token *token, const char *cause, Error *error) {
    return fail(error, ERROR_INPUT, "%s:%d: this \"%s\" %s", token->file, token->line, token->text,
                cause);
}

bool tokens_pair(Token *tokens, Error *error) {
    static const char openers[] = "([{", closers[] = ")]}";
    Token *open[DEEPEST_BRACKETS];
    size_t depth = 0;
    for (Token *token = tokens; token->kind != TOKEN_END; token++) {
        if (token_is(token, "( [ {")) {
            if (depth == DEEPEST_BRACKETS)
                return unpaired(token, "is nested too deeply", error);
            open[depth++] = token;
        } else if (token_is(token, ") ] }")) {
            if (!depth)
                return unpaired(token, "closes nothing", error);
            Token *opener = open[--depth];
            if (strchr(openers, *opener->text) - openers != strchr(closers, *token->text) - closers)
                return unpaired(opener, "is never closed", error);
            opener->span = (size_t)(token - opener);
        }
    }
    return !depth || unpaired(open[depth - 1], "is never closed", error);
}

bool word_among(const char *word, const char *words) {
    for (size_t length; *words; words += length + (words[length] == ' ')) {
        length = (size_t)(strchrnul(words, ' ') - words);
        if (*word != *words)
            continue;
        bool prefix = length > 3 && string_starts_with(words + length - 3, "...");
        if (prefix ? !strncmp(word, words, length - 3)
                   : !strncmp(word, words, length) && !word[length])
            return true;
    }
    return false;
}

bool token_is(const Token *token, const char *words) {
    return word_among(token->text, words);
}

const Token *token_next(const Token *token) {
    return token + token->span + (token->kind != TOKEN_END);
}

const Token *token_find(const Token *token, const char *marks) {
    while (token->kind != TOKEN_END && !token_is(token, marks) && !token_is(token, ") ] }"))
        token = token_next(token);
    return token;
}

const Token *token_after_angles(const Token *token) {
    if (!token_is(token, "<"))
        return NULL;
    for (int depth = 0, seen = 0; token->kind != TOKEN_END && seen < LONGEST_TEMPLATE_LIST &&
                                  !token_is(token, "; { ) ] } && || ?");
         token = token_next(token), seen++) {
        depth += token_is(token, "<") - token_is(token, ">");
        if (!depth)
            return token + 1;
    }
    return NULL;
}

// The first of the marks outside any template's list. The marks include "<". Unlike a comparison,
// such a list comes before one of `followers`, or before anything if that is NULL.
static const Token *find_outside_angles(const Token *token, const char *marks,
                                        const char *followers) {
    for (token = token_find(token, marks); token_is(token, "<");) {
        const Token *after = token_after_angles(token);
        bool is_list = after && (!followers || token_is(after, followers));
        token = token_find(is_list ? after : token + 1, marks);
    }
    return token;
}

const Token *token_end_of_template_item(const Token *token) {
    return find_outside_angles(token, ", < >", NULL);
}

const Token *initializer_end(const Token *token) {
    return find_outside_angles(token, ", ; <", "( { :: , ;");
}

const Token *token_item(const Token *bracket, size_t index, const Token **end) {
    bool is_template = token_is(bracket, "<");
    for (const Token *from = bracket + 1;; from = *end + 1) {
        *end = is_template ? token_end_of_template_item(from)
                           : find_outside_angles(from, ", <", "( { ::");
        if (!index--)
            return from < *end ? from : NULL;
        if (!token_is(*end, ","))
            return NULL;
    }
}

bool is_assigned_between(const Token *before, const Token *after) {
    return token_is(after, "= += -= *= /= %= &= |= ^= <<= ++ --") || token_is(before, "++ --") ||
           (token_is(after, ">") && token_is(after + 1, ">="));
}

bool token_integer(const Token *token, int64_t *integer) {
    char digits[64], *end;
    size_t length = 0;
    *integer = token->value;
    if (token->is_fixed)
        return true;
    if (token->kind != TOKEN_NUMBER)
        return false;
    for (const char *next = token->text; *next && length < sizeof digits - 1; next++)
        if (*next != '\'')
            digits[length++] = *next;
    digits[length] = '\0';
    errno = 0;
    *integer = strtoll(digits, &end, 0);
    return !errno && !end[strspn(end, "uUlL")];
}

const char *token_place(Arena *arena, const Token *token) {
    return arena_printf(arena, "%s:%d", basename(token->file), token->line);
}

const char *tokens_spelling(Arena *arena, const Token *from, const Token *to) {
    AUTO_TEXT Text text = {0};
    for (const Token *token = from; token < to; token++) {
        bool words = token > from && token->kind == TOKEN_WORD && token[-1].kind == TOKEN_WORD;
        text_separate(&text, token->spaced || words ? " " : "");
        text_add(&text, token->text);
    }
    return arena_copy(arena, text_string(&text), text.length);
}

bool tokens_hold(const Token *from, const Token *to, const char *words) {
    while (from < to && !token_is(from, words))
        from++;
    return from < to;
}
