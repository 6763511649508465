#include "tests/support/api_schema.h"

#include <ctype.h>
#include <regex.h>

#include "search/strategies.h"
#include "web/routes/openapi.h"

json_t *api_description(void) {
    static json_t *description;
    if (!description && keep_json(json_load_file("web/openapi.json", JSON_REJECT_DUPLICATES, NULL)))
        description = keep_json(openapi_document(strategy_names));
    assert_non_null(description);
    return description;
}

json_t *api_resolve(json_t *item) {
    if (!json_object_get(item, "$ref"))
        return item;
    json_auto_t *steps = json_split(json_text_at(item, "$ref"), "/");
    json_t *found = api_description();
    for (size_t i = 1; i < json_array_size(steps); i++)
        found = json_object_get(found, json_string_value(json_array_get(steps, i)));
    expect(found, "nothing is at %s", json_text_at(item, "$ref"));
    return found;
}

static bool has_type(const json_t *value, const json_t *type) {
    static const char *const names[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "null"};
    for (size_t i = 0; i < json_array_size(type); i++)
        if (has_type(value, json_array_get(type, i)))
            return true;
    return json_is_string(type) &&
           (string_equal(json_string_value(type), names[json_typeof(value)]) ||
            (json_is_integer(value) && string_equal(json_string_value(type), "number")));
}

static bool matches(const char *pattern, const char *text) {
    regex_t compiled;
    assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool meets(const char *keyword, json_t *rule, json_t *value) {
    size_t index, met = 0;
    json_t *item;
    if (string_equal(keyword, "type"))
        return has_type(value, rule);
    if (string_equal(keyword, "enum"))
        return json_array_find(rule, value) >= 0;
    if (string_equal(keyword, "pattern"))
        return !json_is_string(value) || matches(json_string_value(rule), json_string_value(value));
    if (string_equal(keyword, "required")) {
        json_array_foreach (rule, index, item)
            met += !json_is_object(value) || json_object_get(value, json_string_value(item));
        return met == json_array_size(rule);
    }
    if (string_equal(keyword, "anyOf")) {
        json_array_foreach (rule, index, item)
            met += !schema_fault(item, value, "");
        return met;
    }
    expect(names_find(NAMES("properties", "additionalProperties", "items", "description", "format"),
                      keyword) >= 0,
           "unknown keyword %s", keyword);
    return true;
}

const char *schema_fault(json_t *schema, json_t *value, const char *place) {
    schema = api_resolve(schema);
    if (!json_is_object(schema))
        return json_is_true(schema) ? NULL : format("%s is not described", place);
    const char *key, *fault = NULL;
    json_t *item;
    json_object_foreach (schema, key, item)
        if (!meets(key, item, value))
            return format("%s breaks \"%s\": %s", place, key, keep(json_to_line(value)));
    if (json_object_get(schema, "anyOf"))
        return NULL;
    json_object_foreach (value, key, item) {
        json_t *own = json_object_get(json_object_get(schema, "properties"), key);
        AUTO_FREE char *inner = string_printf("%s.%s", place, key);
        if (!fault)
            fault = schema_fault(own ? own : json_object_get(schema, "additionalProperties"), item,
                                 inner);
    }
    for (size_t i = 0; !fault && i < json_array_size(value); i++)
        fault = schema_fault(json_object_get(schema, "items"), json_array_get(value, i), place);
    return fault;
}

json_t *api_operation(const char *method, const char *target) {
    AUTO_FREE char *lower = string_copy(method);
    for (char *next = lower; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    const char *path;
    json_t *item;
    json_object_foreach (json_object_get(api_description(), "paths"), path, item) {
        AUTO_TEXT Text pattern = {0};
        text_add(&pattern, "^");
        for (const char *next = path; *next; next++) {
            text_printf(&pattern, *next == '{' ? "[^/?]+" : "[%c]", *next);
            next += *next == '{' ? strcspn(next, "}") : 0;
        }
        text_add(&pattern, "([?]|$)");
        if (matches(pattern.bytes, target))
            return json_object_get(item, lower);
    }
    return NULL;
}
