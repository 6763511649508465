// Splits an expression into tokens.
#pragma once

#include "core/expr/expr.h"

typedef enum { TOKEN_END, TOKEN_LITERAL, TOKEN_NAME, TOKEN_SYMBOL } TokenKind;

typedef struct {
    TokenKind kind;   // keywords are symbols, and True and False are literals
    const char *text; // as written
    size_t column;    // from 1
    Value literal;
} Token;

// The array ends with a TOKEN_END and is the caller's to free; its strings live in the arena.
Token *expr_tokenise(Arena *arena, const char *source, Error *error);
