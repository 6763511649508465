// C's expressions of integers as trees, in the unit's arena. Calls, members, reals and the like are
// not understood, since neither a constant nor a constraint could be made of them.
#pragma once

#include "tuner/init/unit.h"

typedef enum {
    SYNTAX_INTEGER,
    SYNTAX_NAME,
    SYNTAX_UNARY,
    SYNTAX_BINARY,
    SYNTAX_CHOICE,
    SYNTAX_CAST, // to an integer type
} SyntaxKind;

typedef struct Syntax {
    SyntaxKind kind;
    const char *text; // the name or the operator
    int64_t integer;
    const struct Syntax *parts[3];
    size_t height;
} Syntax;

// Reads up to a comma, and moves `*next` there. NULL if it is not understood.
const Syntax *syntax_read(Unit *unit, const Token **next);
// The same for the tokens of a template's argument, where ">" is no operator.
const Syntax *syntax_read_between(Unit *unit, const Token *from, const Token *to);
// The value of a constant that is declared outside functions, or NULL.
const Syntax *syntax_of_constant(Unit *unit, const char *name);
// False for NULL, and for what is not an integer constant.
bool syntax_constant(Unit *unit, const Syntax *syntax, int64_t *value);
