#include "export/c/defined_names.h"

#include <ctype.h>

#include "core/base/text.h"
#include "core/formats/source_scan.h"

typedef struct {
    json_t *names;
    SourceToken token;
} Scanner;

static bool is_one_of(SourceToken token, const char *const *texts) {
    while (*texts && !source_token_is(token, *texts))
        texts++;
    return *texts;
}

static bool opens(SourceToken token) {
    return is_one_of(token, NAMES("(", "[", "{"));
}

static bool closes(SourceToken token) {
    return is_one_of(token, NAMES(")", "]", "}"));
}

// Passes over directives, and over attributes with their arguments.
static SourceToken following(SourceToken token) {
    for (;;) {
        token = source_token_after(token);
        if (!is_one_of(token, NAMES("__attribute__", "__asm__", "_Alignas", "alignas"))) {
            if (token.kind != SOURCE_DIRECTIVE)
                return token;
            continue;
        }
        SourceToken next = source_token_after(token);
        for (int depth = 0; next.kind != SOURCE_END && (depth || opens(next));) {
            depth += opens(next) - closes(next);
            token = next;
            next = depth ? source_token_after(token) : (SourceToken){0};
        }
    }
}

static bool is_name(SourceToken token) {
    return token.kind == SOURCE_WORD &&
           !(token.start[0] == '_' && (token.start[1] == '_' || isupper(token.start[1]))) &&
           !is_one_of(token, NAMES("struct", "union", "enum", "void", "char", "short", "int",
                                   "long", "float", "double", "signed", "unsigned", "const",
                                   "volatile", "restrict", "typeof", "static_assert"));
}

static void note(Scanner *scanner, SourceToken name) {
    if (is_name(name))
        json_object_setn_new(scanner->names, name.start, name.length, json_true());
}

static void advance(Scanner *scanner) {
    scanner->token = following(scanner->token);
}

static void skip_brackets(Scanner *scanner, bool lists_enumerators);

// Tags and enumerators reach file scope from within a struct too, and renaming a local one is
// harmless. Returns whether the token began a struct, a union or an enum.
static bool scan_tagged_type(Scanner *scanner) {
    if (!is_one_of(scanner->token, NAMES("struct", "union", "enum")))
        return false;
    bool is_enum = source_token_is(scanner->token, "enum");
    advance(scanner);
    SourceToken tag = scanner->token;
    if (tag.kind == SOURCE_WORD)
        advance(scanner);
    if (source_token_is(scanner->token, "{")) {
        note(scanner, tag);
        skip_brackets(scanner, is_enum);
    }
    return true;
}

// From an opening bracket to just after its closing one.
static void skip_brackets(Scanner *scanner, bool lists_enumerators) {
    int depth = 0;
    do {
        SourceToken token = scanner->token;
        if (depth && scan_tagged_type(scanner))
            continue;
        depth += opens(token) - closes(token);
        advance(scanner);
        if (lists_enumerators && depth == 1 && is_one_of(token, NAMES("{", ",")))
            note(scanner, scanner->token);
    } while (depth > 0 && scanner->token.kind != SOURCE_END);
}

static void skip_initialiser(Scanner *scanner) {
    while (scanner->token.kind != SOURCE_END && !is_one_of(scanner->token, NAMES(",", ";"))) {
        if (opens(scanner->token))
            skip_brackets(scanner, false);
        else
            advance(scanner);
    }
}

// The name in `(*name)` or `(*const name[2])`, if the token is such a parenthesis.
static SourceToken pointer_name(SourceToken token) {
    if (!source_token_is(token, "(") || !source_token_is(following(token), "*"))
        return (SourceToken){0};
    do
        token = following(token);
    while (is_one_of(token, NAMES("*", "const", "volatile", "restrict")));
    return token;
}

// Up to a semicolon, or the end of a function's body.
static void scan_declaration(Scanner *scanner) {
    SourceToken function = {0};
    bool is_extern = false, is_own = false;
    while (scanner->token.kind != SOURCE_END && !source_token_is(scanner->token, ";")) {
        SourceToken token = scanner->token, next = following(token);
        if (scan_tagged_type(scanner))
            continue;
        is_extern |= source_token_is(token, "extern");
        is_own |= is_one_of(token, NAMES("static", "typedef"));
        if (source_token_is(token, "{")) {
            note(scanner, function);
            skip_brackets(scanner, false);
            return;
        }
        if (is_name(token) && source_token_is(next, "(") && !pointer_name(next).start)
            function = token;
        else if (!is_extern)
            note(scanner, is_one_of(next, NAMES("[", "=", ",", ";")) && is_name(token)
                              ? token
                              : pointer_name(token));
        if (opens(token))
            skip_brackets(scanner, false);
        else if (source_token_is(token, "="))
            skip_initialiser(scanner);
        else
            advance(scanner);
    }
    if (is_own)
        note(scanner, function);
    advance(scanner);
}

json_t *defined_names(const char *source) {
    Scanner scanner = {json_object(), {.start = source}};
    for (advance(&scanner); scanner.token.kind != SOURCE_END;)
        scan_declaration(&scanner);
    return scanner.names;
}
