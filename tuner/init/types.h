// Reading types and declarators. Each reader moves `*next` past what it reads.
#pragma once

#include "tuner/init/unit.h"

// Also defines a struct or an enumeration that is declared there. A name that is not known counts
// as a type that is not `is_known`.
bool type_read(Unit *unit, const Token **next, CType *type);
// Adds pointers and dimensions to the type. Returns the name, or NULL if there is none.
const Token *declarator_read(const Token **next, CType *type);
bool starts_declaration(const Unit *unit, const Token *token);
// Reads a `typedef` or a `using`, if one comes next.
bool alias_read(Unit *unit, const Token **next);
void alias_add(Unit *unit, const char *name, CType type);
const CType *alias_find(const Unit *unit, const char *name);

typedef struct {
    const Token *name;          // NULL if it has none
    const Token *from, *to;     // the whole parameter
    const Token *default_value; // its default, or NULL
    bool is_type, is_bool;
    bool is_integer; // or a bool
} TemplateParameter;

// `*next` starts at the "<". False after the last.
bool template_parameter_read(Unit *unit, const Token **next, TemplateParameter *parameter);
