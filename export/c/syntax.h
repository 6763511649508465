// Writing users' names and values as C that is also valid C++.
#pragma once

#include "core/spec/spec.h"

// A string literal in plain ASCII. It is also safe within a comment of either kind.
void c_add_string(Text *text, const char *string);
void c_add_value(Text *text, Value value);
// The name in lower case, with an underscore after it if that is a keyword or a standard macro.
void c_add_field_name(Text *text, const char *name);
// Adds ` item,` to an initialiser, starting a new line where the last is full.
void c_add_item(Text *text, const char *format, ...) PRINTF_LIKE(2);

typedef enum { C_INT, C_LONG_LONG, C_DOUBLE, C_STRING } CType;

// The narrowest type that is at least `type` and holds the value.
CType c_widen(CType type, Value value);
const char *c_type_prefix(CType type); // to stand directly before a name

typedef struct {
    const char *name, *spelling; // in the spec, and in C
    CType type;
} CField;

typedef struct {
    CField items[MOST_PARAMETERS];
    size_t count;
} CFields;

// Fails if C would spell two names alike. The spelling lives in the arena.
bool c_fields_add(CFields *fields, Arena *arena, const char *name, CType type, Error *error);
// A field's value in a shape or a configuration.
Value c_field_value(const CField *field, const json_t *settings);
// Appends it as a literal. In a field of strings, any other value is written as text.
void c_add_field_value(Text *text, const CField *field, const json_t *settings);
// Appends a C condition that `one` and `other` are equal, as values of the field.
void c_add_equality(Text *text, const CField *field, const char *one, const char *other);
