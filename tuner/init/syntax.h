// C's expressions of sizes as trees, in the unit's arena.
#pragma once

#include "tuner/init/unit.h"

typedef enum {
    SYNTAX_INTEGER,
    SYNTAX_NAME,
    SYNTAX_UNARY,
    SYNTAX_BINARY,
    SYNTAX_CHOICE,
    SYNTAX_CAST,   // to an integer type
    SYNTAX_REAL,   // an integer as a real, as in (float)n or 256.0
    SYNTAX_MEMBER, // as in block.x
    SYNTAX_CALL,   // of a function by its name, with up to three arguments
    SYNTAX_INPUT,  // only in the trees of host_values.h
} SyntaxKind;

// A value that the host code does not compute from others.
typedef struct Input {
    const char *name;    // NULL for a literal
    const Token *origin; // where it gets its value; NULL for a macro or a global
    bool has_value;
    int64_t value;
    bool is_constant; // a spec's parameter of this name would replace it
    bool may_change;  // the program may give it another value first
    // The draft decides these.
    bool is_size;          // a tensor's size depends on it
    const char *spec_name; // of the shape key or the parameter that stands for it
    struct Input *next;
} Input;

typedef struct Syntax {
    SyntaxKind kind;
    const char *text; // the name or the operator
    int64_t integer;
    const struct Syntax *parts[3];
    size_t height;
    const Token *token; // of a name
    Input *input;
} Syntax;

// Copies it into the arena. NULL if one of its first `count` parts is NULL, or if it is too tall.
const Syntax *syntax_make(Unit *unit, size_t count, Syntax syntax);
const Syntax *syntax_integer(Unit *unit, int64_t value);

// Reads up to a comma, and moves `*next` there. NULL if it is not understood.
const Syntax *syntax_read(Unit *unit, const Token **next);
// The same for the tokens of a template's argument, where ">" is no operator.
const Syntax *syntax_read_between(Unit *unit, const Token *from, const Token *to);
// The value of a fixed macro, or of a constant that is declared outside functions; or NULL.
const Syntax *syntax_of_constant(Unit *unit, const Syntax *name);
// False for NULL, and for what is not an integer constant.
bool syntax_constant(Unit *unit, const Syntax *syntax, int64_t *value);
