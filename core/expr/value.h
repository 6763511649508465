// The values of expressions, parameters and shapes. A Value owns nothing: its string or list lives
// in an arena or in the JSON that it was read from.
#pragma once

#include <jansson.h>
#include <math.h>
#include <stdint.h>

#include "core/base/error.h"

typedef enum {
    VALUE_BOOL,
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_LIST,
    VALUE_NONE
} ValueKind;

typedef struct Value {
    ValueKind kind;
    union {
        int64_t integer; // also a bool's 0 or 1
        double real;     // always finite
        const char *string;
        struct {
            const struct Value *items;
            size_t count;
        };
    };
} Value;

static inline Value value_bool(bool truth) {
    return (Value){.kind = VALUE_BOOL, .integer = truth};
}

static inline Value value_integer(int64_t integer) {
    return (Value){.kind = VALUE_INTEGER, .integer = integer};
}

static inline Value value_real(double real) {
    return (Value){.kind = VALUE_REAL, .real = real};
}

static inline bool value_is_number(Value value) {
    return value.kind <= VALUE_REAL;
}

static inline double value_as_real(Value number) {
    return number.kind == VALUE_REAL ? number.real : (double)number.integer;
}

// Negative, zero or positive, as from strcmp. NaN sorts last.
static inline int real_compare(double a, double b) {
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

// As in Python: zero and empty things are false, and 1 == 1.0 == True.
bool value_truth(Value value);
bool value_equal(Value a, Value b);
// Orders as strcmp does: numbers, then strings, then lists item by item, and then None.
int value_compare(Value a, Value b);
// Whether it is a whole number; 8 / 2 counts, though it is a real.
bool value_as_integer(Value value, int64_t *integer);
const char *value_kind_name(Value value); // with its article: "a list"
// The position of a string among `names`. Fails with ERROR_INPUT, and lists them.
bool value_choose(Value value, const char *what, const char *const *names, size_t *index,
                  Error *error);

// False for anything but a number, a bool or a string.
bool value_from_json(const json_t *json, Value *value);
// Also takes null and lists. False for an object, or a list that holds one.
bool value_from_any_json(const json_t *json, Arena *arena, Value *value);
json_t *value_to_json(Value value);
// Formats it as a user types it on the command line, with no quotes around strings.
void text_add_value(Text *text, Value value);
// The same for a value in JSON. Anything else adds nothing.
void text_add_json_value(Text *text, const json_t *json);
// An object of such values as "a=1 b=x". The caller frees it.
char *settings_to_text(const json_t *settings);
char *shape_to_text(const json_t *shape); // the same, but "the only shape" if it has no keys
