#include "core/expr/value.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

bool value_truth(Value value) {
    switch (value.kind) {
    case VALUE_STRING: return *value.string;
    case VALUE_LIST: return value.count;
    case VALUE_NONE: return false;
    default: return value_as_real(value) != 0;
    }
}

// A long double holds every int64 and every double exactly.
static long double exact(Value number) {
    return number.kind == VALUE_REAL ? number.real : (long double)number.integer;
}

static int compare_lists(Value a, Value b) {
    int sign = 0;
    for (size_t i = 0; !sign && i < a.count && i < b.count; i++)
        sign = value_compare(a.items[i], b.items[i]);
    return sign ? sign : (a.count > b.count) - (a.count < b.count);
}

int value_compare(Value a, Value b) {
    if (a.kind != b.kind && !(value_is_number(a) && value_is_number(b)))
        return a.kind < b.kind ? -1 : 1;
    if (a.kind == VALUE_NONE)
        return 0;
    if (a.kind == VALUE_LIST)
        return compare_lists(a, b);
    if (a.kind == VALUE_STRING)
        return strcmp(a.string, b.string);
    if (a.kind != VALUE_REAL && b.kind != VALUE_REAL)
        return (a.integer > b.integer) - (a.integer < b.integer);
    return (exact(a) > exact(b)) - (exact(a) < exact(b));
}

bool value_equal(Value a, Value b) {
    if (a.kind != b.kind && !(value_is_number(a) && value_is_number(b)))
        return false;
    if (a.kind != VALUE_LIST)
        return value_compare(a, b) == 0;
    bool equal = a.count == b.count;
    for (size_t i = 0; equal && i < a.count; i++)
        equal = value_equal(a.items[i], b.items[i]);
    return equal;
}

bool value_as_integer(Value value, int64_t *integer) {
    if (!value_is_number(value))
        return false;
    if (value.kind == VALUE_REAL &&
        (value.real != floor(value.real) || value.real < -0x1p63 || value.real >= 0x1p63))
        return false;
    *integer = value.kind == VALUE_REAL ? (int64_t)value.real : value.integer;
    return true;
}

const char *value_kind_name(Value value) {
    static const char *const names[] = {"a bool",   "an integer", "a real number",
                                        "a string", "a list",     "None"};
    return names[value.kind];
}

bool value_choose(Value value, const char *what, const char *const *names, size_t *index,
                  Error *error) {
    int found = value.kind == VALUE_STRING ? names_find(names, value.string) : -1;
    if (found >= 0) {
        *index = (size_t)found;
        return true;
    }
    AUTO_TEXT Text text = {0};
    text_add_value(&text, value);
    error_unknown_choice(error, what, text_string(&text), names);
    return false;
}

bool value_from_json(const json_t *json, Value *value) {
    if (json_is_boolean(json))
        *value = value_bool(json_is_true(json));
    else if (json_is_integer(json))
        *value = value_integer(json_integer_value(json));
    else if (json_is_real(json))
        *value = value_real(json_real_value(json));
    else if (json_is_string(json))
        *value = (Value){.kind = VALUE_STRING, .string = json_string_value(json)};
    else
        return false;
    return true;
}

bool value_from_any_json(const json_t *json, Arena *arena, Value *value) {
    if (json_is_null(json))
        *value = (Value){.kind = VALUE_NONE};
    if (!json_is_array(json))
        return json_is_null(json) || value_from_json(json, value);
    size_t count = json_array_size(json);
    Value *items = arena_allocate(arena, count, sizeof *items);
    *value = (Value){.kind = VALUE_LIST, .items = items, .count = count};
    for (size_t i = 0; i < count; i++)
        if (!value_from_any_json(json_array_get(json, i), arena, &items[i]))
            return false;
    return true;
}

json_t *value_to_json(Value value) {
    switch (value.kind) {
    case VALUE_BOOL: return json_boolean(value.integer);
    case VALUE_INTEGER: return json_integer(value.integer);
    case VALUE_REAL: return json_real(value.real);
    case VALUE_STRING: return json_string(value.string);
    case VALUE_NONE: return json_null();
    case VALUE_LIST: break;
    }
    json_t *array = json_array();
    for (size_t i = 0; i < value.count; i++)
        json_array_append_new(array, value_to_json(value.items[i]));
    return array;
}

void text_add_value(Text *text, Value value) {
    switch (value.kind) {
    case VALUE_BOOL: text_add(text, value.integer ? "true" : "false"); return;
    case VALUE_INTEGER: text_printf(text, "%" PRId64, value.integer); return;
    case VALUE_REAL: text_add_real(text, value.real); return;
    case VALUE_STRING: text_add(text, value.string); return;
    case VALUE_NONE: text_add(text, "None"); return;
    case VALUE_LIST: break;
    }
    text_add(text, "[");
    for (size_t i = 0; i < value.count; i++) {
        text_add(text, i ? ", " : "");
        text_add_value(text, value.items[i]);
    }
    text_add(text, "]");
}

void text_add_json_value(Text *text, const json_t *json) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (value_from_any_json(json, &arena, &value))
        text_add_value(text, value);
}

char *settings_to_text(const json_t *settings) {
    Text text = {0};
    const char *name;
    json_t *member;
    json_object_foreach ((json_t *)settings, name, member) {
        text_separate(&text, " ");
        text_printf(&text, "%s=", name);
        text_add_json_value(&text, member);
    }
    return text_take(&text);
}

char *shape_to_text(const json_t *shape) {
    return json_object_size(shape) ? settings_to_text(shape) : string_copy("the only shape");
}
