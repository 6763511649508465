// Writing users' names and values as C that is also valid C++.
#pragma once

#include "core/value.h"

// A string literal in plain ASCII. It is also safe within a comment of either kind.
void c_add_string(Text *text, const char *string);
void c_add_value(Text *text, Value value);
// The name in lower case, with an underscore after it if that is a keyword or a standard macro.
void c_add_member(Text *text, const char *name);

typedef enum { C_INT, C_LONG_LONG, C_DOUBLE, C_STRING } CType;

// The narrowest type that is at least `type` and holds the value.
CType c_widen(CType type, Value value);
const char *c_type_prefix(CType type); // to stand directly before a name
