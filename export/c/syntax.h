// Writing users' names and values as C that is also valid C++.
#pragma once

#include "core/spec/spec.h"

// A string literal in plain ASCII. It is also safe within a comment of either kind.
void c_add_string(Text *text, const char *string);
void c_add_value(Text *text, Value value);
// The name in lower case, with an underscore after it if that is a keyword or a standard macro.
void c_add_member(Text *text, const char *name);
// Adds ` item,` to an initialiser, starting a new line where the last is full.
void c_add_item(Text *text, const char *format, ...) PRINTF_LIKE(2);

typedef enum { C_INT, C_LONG_LONG, C_DOUBLE, C_STRING } CType;

// The narrowest type that is at least `type` and holds the value.
CType c_widen(CType type, Value value);
const char *c_type_prefix(CType type); // to stand directly before a name

typedef struct {
    const char *name, *spelling; // in the spec, and in C
    CType type;
} Member;

typedef struct {
    Member items[MOST_PARAMETERS];
    size_t count;
} Members;

// Fails if C would spell two names alike. The spelling lives in the arena.
bool members_add(Members *members, Arena *arena, const char *name, CType type, Error *error);
// A member's value in a shape or a configuration.
Value member_value(const Member *member, const json_t *settings);
