// C's expressions as trees, in the unit's arena.
#pragma once

#include "tuner/init/unit.h"

#define ASSIGNMENT_MARKS "= += -= *= /= %= &= |= ^= <<="

typedef enum {
    SYNTAX_OPAQUE, // a real, a string, a lambda, a list in braces
    SYNTAX_INTEGER,
    SYNTAX_NAME,
    SYNTAX_UNARY,
    SYNTAX_BINARY,
    SYNTAX_ASSIGNMENT, // `text` is "=" or the operator before it; ++ and -- are among them
    SYNTAX_CHOICE,
    SYNTAX_INDEX,
    SYNTAX_MEMBER, // `text` is the member
    SYNTAX_CALL,   // the callee, then the arguments
    SYNTAX_CAST,
} SyntaxKind;

typedef struct Syntax {
    SyntaxKind kind;
    const char *text;
    const Token *from, *to;
    int64_t integer;
    const CType *type;      // of a cast
    const Token *arguments; // the "<" after a name
    const struct Syntax **parts;
    size_t count, height;
} Syntax;

// Reads up to a comma, and moves `*next` there. NULL if it is not understood.
const Syntax *syntax_read(Unit *unit, const Token **next);
// The same for the tokens of a template's argument, where ">" is no operator.
const Syntax *syntax_read_between(Unit *unit, const Token *from, const Token *to);
// The value of a constant that is declared outside functions, or NULL.
const Syntax *syntax_of_constant(Unit *unit, const char *name);
// False for NULL, and for what is not an integer constant.
bool syntax_constant(Unit *unit, const Syntax *syntax, int64_t *value);
