#include "web/routes/call.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *call_name(Call *call) {
    call->refusal = 404;
    return json_text_at(call->path, "name");
}

const char *call_option(const Call *call, const char *name) {
    return json_string_value(json_array_get(json_object_get(call->query, name), 0));
}

bool read_count(const char *what, const char *text, int64_t lowest, int64_t highest, int64_t *value,
                Error *error) {
    if (!text)
        return true;
    errno = 0;
    *value = strtoll(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && !errno && *value >= lowest &&
            *value <= highest) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not an integer from %lld to %lld", what, text,
                (long long)lowest, (long long)highest);
}

bool read_amount(const char *what, const char *text, double *value, Error *error) {
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    return (*text && !*end && isfinite(*value) && *value >= 0) ||
           fail(error, ERROR_INPUT, "%s: \"%s\" is not a number of zero or more", what, text);
}

bool call_names(const Call *call, const char *option, const char *const *known, json_t **names,
                Error *error) {
    if (!call_option(call, option))
        return true;
    *names = json_split(call_option(call, option), ",");
    for (size_t i = 0; i < json_array_size(*names); i++) {
        const char *name = json_string_value(json_array_get(*names, i));
        if (names_find(known, name) < 0)
            return fail_unknown(error, option, name, known);
    }
    return true;
}

static bool check_nesting(const Text *body, Error *error) {
    return json_nests_within(body->bytes, body->length, DEEPEST_JSON) ||
           fail(error, ERROR_INPUT, "the body is nested more than %d deep", DEEPEST_JSON);
}

static bool check_object(json_t *json, const char *const *keys, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach (json, key, value)
        if (keys && names_find(keys, key) < 0)
            return fail_unknown(error, "member", key, keys);
    return json_is_object(json) || fail(error, ERROR_INPUT, "the body must be a JSON object");
}

json_t *call_json(const Call *call, const char *const *keys, Error *error) {
    if (!check_nesting(call->body, error))
        return NULL;
    json_error_t fault;
    json_auto_t *json = json_loadb(text_string(call->body), call->body->length,
                                   JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
    if (!json)
        error_set(error, ERROR_INPUT, "the body:%d:%d: invalid JSON: %s", fault.line, fault.column,
                  fault.text);
    return json && check_object(json, keys, error) ? json_incref(json) : NULL;
}

bool call_reply(Call *call, int status, json_t *json) {
    if (!json)
        return false;
    call->response.status = status;
    call->response.content_type = "application/json";
    text_add_json(&call->response.body, json, 0);
    text_add(&call->response.body, "\n");
    json_decref(json);
    return true;
}

bool call_limit(const Call *call, int64_t *limit, Error *error) {
    *limit = USUAL_PAGE;
    return read_count("limit", call_option(call, "limit"), 1, LARGEST_PAGE, limit, error);
}

bool call_paging(const Call *call, Paging *paging, Error *error) {
    paging->after = 0;
    return call_limit(call, &paging->limit, error) &&
           read_count("after", call_option(call, "after"), 0, INT64_MAX, &paging->after, error);
}

json_t *page_by_key(json_t *items, int64_t limit, const char *key) {
    json_t *next = json_null();
    if (json_array_remove(items, (size_t)limit) == 0) {
        json_t *last = json_object_get(json_array_get(items, (size_t)limit - 1), key);
        next = json_is_string(last) ? json_incref(last)
                                    : json_sprintf("%lld", json_integer_value(last));
    }
    return items ? json_pack("{so so}", "items", items, "next", next) : NULL;
}

json_t *page_by_position(json_t *items, Paging paging) {
    if (!items)
        return NULL;
    json_t *shown = json_array();
    size_t next = (size_t)paging.after, count = json_array_size(items);
    while (next < count && json_array_size(shown) < (size_t)paging.limit)
        json_array_append(shown, json_array_get(items, next++));
    json_decref(items);
    return json_pack("{so so}", "items", shown, "next",
                     next < count ? json_sprintf("%zu", next) : json_null());
}

void call_start_download(Call *call, const char *content_type, const char *stem,
                         const char *suffix) {
    call->response = (ApiResponse){200, .content_type = content_type};
    AUTO_FREE char *name = string_printf("%.200s%s", stem, suffix);
    string_copy_into(call->response.file_name, sizeof call->response.file_name, name);
}
