// Finding and expanding macros.
#pragma once

#include "tuner/init/unit.h"

Macro *macro_find(const Unit *unit, const char *name); // NULL if no directive mentions it
Macro *macro_made(Unit *unit, const Token *name);

typedef struct {
    Token *items;
    size_t count;
} Expansion;

// Appends the tokens with their macros expanded, but for those that may be tuned. `to` may be
// NULL for the list's end. False if the expansion is too deep or too large.
bool macros_expand(Unit *unit, const Token *from, const Token *to, Expansion *out);
// Appends a TOKEN_END, and returns the list.
Token *expansion_finish(Unit *unit, Expansion *expansion);
