// What a C or CUDA source refers to, found without a preprocessor: so it covers every branch of
// every #if, and misses an include whose name is computed.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

// Appends each include to the array as {"path", "quoted"}, and sets each identifier outside
// comments and literals as a key of `identifiers`. Either may be NULL.
void source_scan(const char *source, json_t *includes, json_t *identifiers);
// Appends those includes, and also each #include_next, with "next", and each file that
// __has_include asks for, with "tested".
void source_scan_searches(const char *source, json_t *includes);
// Sets the identifiers that #if and its like test.
void source_scan_conditions(const char *source, json_t *identifiers);

typedef enum { SOURCE_END, SOURCE_WORD, SOURCE_DIRECTIVE, SOURCE_OTHER } SourceTokenKind;

// A directive is one token, up to its line break. Punctuation comes a character at a time.
typedef struct {
    SourceTokenKind kind;
    const char *start;
    size_t length;
} SourceToken;

// The first token from `next` on. Comments are not tokens.
SourceToken source_token(const char *next);
SourceToken source_token_after(SourceToken token);
bool source_token_is(SourceToken token, const char *text);

// "scale" for "ops::scale<float>". The caller frees it.
char *source_plain_name(const char *name);
