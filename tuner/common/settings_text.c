#include "tuner/common/settings_text.h"

#include <ctype.h>

static char *trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

// A value has the kind of the one that it replaces: a string, or else a number or a bool.
static json_t *parse_value(const char *text, const json_t *old) {
    if (json_is_string(old))
        return json_string(text);
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    Value value;
    if (!value_from_json(json, &value) || !value_is_number(value))
        return NULL;
    int64_t whole;
    if (json_is_integer(old) && value_as_integer(value, &whole)) // as in n=1e6
        return json_integer(whole);
    return json_incref(json);
}

// As strsep, but the commas of a tuple such as TILE=(64,64) do not count.
static char *next_setting(char **rest) {
    char *start = *rest, *next = start + strcspn(start, "=,");
    next += *next == '=' ? 1 + strspn(next + 1, " ") : 0;
    bool is_tuple = *next == '(' || *next == '[';
    for (int depth = 0; *next && (depth > 0 || *next != ','); next++)
        depth += is_tuple * ((*next == '(' || *next == '[') - (*next == ')' || *next == ']'));
    *rest = *next ? next + 1 : NULL;
    *next = '\0';
    return start;
}

json_t *settings_given(const char *text, const json_t *base, const char *what, Error *error) {
    AUTO_FREE const char **keys = json_names(base);
    AUTO_FREE char *copy = string_copy(text);
    json_auto_t *given = json_object();
    for (char *rest = copy; rest;) {
        char *value = next_setting(&rest);
        const char *key = trim(strsep(&value, "="));
        json_t *parsed = NULL;
        if (!value)
            error_set(error, ERROR_INPUT, "expected key=value, not \"%s\"", key);
        else if (!json_object_get(base, key))
            error_unknown_name(error, what, key, keys);
        else if (json_object_get(given, key))
            error_set(error, ERROR_INPUT, "\"%s\" is given twice", key);
        else if (!(parsed = parse_value(trim(value), json_object_get(base, key))))
            error_set(error, ERROR_INPUT, "\"%s\" is not a value that %s can have", trim(value),
                      key);
        if (!parsed)
            return NULL;
        json_object_set_new(given, key, parsed);
    }
    return json_incref(given);
}

json_t *settings_from_text(const char *text, const json_t *base, const char *what, Error *error) {
    json_auto_t *given = settings_given(text, base, what, error);
    json_t *whole = given ? json_deep_copy(base) : NULL;
    json_object_update(whole, given);
    return whole;
}

json_t *shape_from_text(const Spec *spec, const char *text, const json_t *base, Error *error) {
    json_t *shape =
        settings_from_text(text, base ? base : json_array_get(spec->shapes, 0), "shape key", error);
    if (!shape)
        error_prefix(error, "--shape %s", text);
    return shape;
}

// The value may be written as tiletune prints it, in JSON or in Python.
static ptrdiff_t find_written(const Parameter *parameter, const char *text) {
    for (size_t i = 0; i < parameter->count; i++) {
        AUTO_TEXT Text printed = {0};
        text_add_value(&printed, parameter->values[i]);
        if (string_equal(text_string(&printed), text))
            return (ptrdiff_t)i;
    }
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    if (json)
        return parameter_find_json(parameter, json);
    AUTO_ARENA Arena arena = {0};
    Error ignored;
    Value value;
    const Expr *tree = expr_parse(&arena, text, NULL, 0, &ignored);
    return tree && expr_evaluate(tree, NULL, &arena, &value, &ignored)
               ? parameter_find(parameter, value)
               : -1;
}

json_t *config_from_text(const Spec *spec, const char *text, const json_t *base, Error *error) {
    json_auto_t *texts = json_object(), *config = json_deep_copy(base);
    for (size_t i = 0; i < spec->parameter_count; i++)
        json_object_set_new(texts, spec->parameters[i].name, json_string(""));
    json_auto_t *given = settings_given(text, texts, "parameter", error);
    if (!given) {
        error_prefix(error, "--config %s", text);
        return NULL;
    }
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const Parameter *parameter = &spec->parameters[i];
        const char *written = json_string_value(json_object_get(given, parameter->name));
        ptrdiff_t index =
            written ? find_written(parameter, written)
                    : parameter_find_json(parameter, json_object_get(base, parameter->name));
        if (index < 0) {
            AUTO_TEXT Text values = {0};
            text_add_value(&values, (Value){VALUE_LIST, .items = parameter->values,
                                            .count = parameter->count});
            error_set(error, ERROR_INPUT, "--config %s: %s must be one of %.300s", text,
                      parameter->name, text_string(&values));
            return NULL;
        }
        json_object_set_new(config, parameter->name, value_to_json(parameter->values[index]));
    }
    return json_incref(config);
}
