// The tokens of C and CUDA. A list of them lives in an arena and ends with a TOKEN_END.
#pragma once

#include <stdint.h>
#include <string.h>

#include "core/base/error.h"

typedef enum {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_LITERAL,
    TOKEN_PUNCTUATOR, // ">>" is two, since it may close two templates
    TOKEN_DIRECTIVE
} TokenKind;

typedef struct {
    TokenKind kind;
    const char *text, *file;
    size_t span;   // from an opening bracket to its partner, once paired
    int64_t value; // if it is_fixed
    int line;
    bool spaced;     // from the one before
    bool in_library; // its file is under an absolute include folder
    bool is_fixed;   // it names a macro that the source defines as an integer
    bool is_live;    // it is part of the chosen function, or of something that the function uses
    bool is_dead;    // it is in the body of any other function
} Token;

// Like APPEND, for an array in an arena. `count` may also be lowered.
#define PUSH(arena, items, count)                                                                  \
    ((items) = arena_grow((arena), (items), (count), sizeof *(items)), &(items)[(count)++])
void *arena_grow(Arena *arena, void *items, size_t count, size_t size);
const char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// `start` gives the file and the first line. Within a directive, "#" and "##" are marks.
Token *tokens_read(Arena *arena, const char *text, Token start, bool within_directive);
// Fails, with the place, unless all brackets are paired.
bool tokens_pair(Token *tokens, Error *error);

// Whether it is one of the words, which are separated by spaces. A word that ends with "..." is a
// prefix.
bool word_among(const char *word, const char *words);
bool token_is(const Token *token, const char *words);
bool tokens_hold(const Token *from, const Token *to, const char *words);
const Token *token_next(const Token *token); // skips a bracketed group; stops at the end
// The first of the marks at this level, or else the bracket or end that closes the level.
const Token *token_find(const Token *token, const char *marks);
// What follows the ">" that closes this "<", or NULL if it is more likely a comparison.
const Token *token_after_angles(const Token *token);
// The "," or ">" that ends this item of a template's list.
const Token *token_end_of_template_item(const Token *token);
// The "," or other mark that ends a declarator's initializer.
const Token *initializer_end(const Token *token);
// An item of the list that this bracket opens: its first token, or NULL if there are fewer.
const Token *token_item(const Token *bracket, size_t index, const Token **end);
// Whether what lies between these two tokens is assigned to, incremented or decremented.
bool is_assigned_between(const Token *before, const Token *after);
bool token_integer(const Token *token, int64_t *integer);
const char *token_place(Arena *arena, const Token *token);
const char *tokens_spelling(Arena *arena, const Token *from, const Token *to);
