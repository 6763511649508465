#include "web/routes/api.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "web/routes/routes.h"

// A plus stays a plus. What is not printable is refused, since no name holds it.
static json_t *decode(const char *encoded, Error *error) {
    AUTO_TEXT Text text = {0};
    bool sound = true;
    for (const char *next = encoded; sound && *next; next++) {
        char byte = *next;
        if (byte == '%') {
            sound = isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2]);
            if (sound)
                byte = (char)strtol((char[]){next[1], next[2], 0}, NULL, 16);
            next += sound ? 2 : 0;
        }
        text_append(&text, &byte, 1);
    }
    AUTO_FREE char *clean = string_printable(text_string(&text), SIZE_MAX);
    if (sound && strlen(clean) == text.length && string_equal(clean, text_string(&text)))
        return json_string(clean);
    error_set(error, ERROR_INPUT, "\"%s\" is not percent-encoded, printable UTF-8", encoded);
    return NULL;
}

// Gives the placeholders, still encoded, or NULL if the path is another.
static json_t *match(const char *pattern, const char *path) {
    json_auto_t *found = json_object();
    while (*pattern == '/' && *path == '/') {
        size_t wanted = strcspn(++pattern, "/"), given = strcspn(++path, "/");
        if (*pattern == '{' && given)
            json_object_setn_new(found, pattern + 1, wanted - 2, json_stringn_nocheck(path, given));
        else if (wanted != given || strncmp(pattern, path, given) != 0)
            return NULL;
        pattern += wanted;
        path += given;
    }
    return *pattern || *path ? NULL : json_incref(found);
}

static const Route *find_route(Call *call, const char *method, const char *path, Error *error) {
    AUTO_TEXT Text allowed = {0};
    for (const Route *route = routes; route->path; route++) {
        json_auto_t *found = match(route->path, path);
        if (!found)
            continue;
        if (string_equal(route->method, method)) {
            json_object_update(call->path, found);
            return route;
        }
        text_separate(&allowed, ", ");
        text_add(&allowed, route->method);
    }
    call->refusal = allowed.length ? 405 : 404;
    string_copy_into(call->response.allowed, sizeof call->response.allowed, text_string(&allowed));
    if (allowed.length)
        error_set(error, ERROR_INPUT, "%s takes %s, not %s", path, allowed.bytes, method);
    else
        error_set(error, ERROR_INPUT, "nothing is at %s; " API_ROOT "/openapi.json lists the paths",
                  path);
    return NULL;
}

static bool decode_path(Call *call, Error *error) {
    const char *key;
    json_t *value;
    json_object_foreach (call->path, key, value)
        if (json_object_set_new(call->path, key, decode(json_string_value(value), error)) != 0)
            return false;
    return true;
}

static bool read_query(Call *call, const Route *route, char *query, Error *error) {
    while (query) {
        char *value = strsep(&query, "&");
        const char *key = strsep(&value, "=");
        if (!*key && !value)
            continue;
        if (!route->options)
            return fail(error, ERROR_INPUT, "%s takes no parameters", route->path);
        if (names_find(route->options, key) < 0)
            return fail_unknown(error, "parameter", key, route->options);
        if (!json_object_get(call->query, key))
            json_object_set_new(call->query, key, json_array());
        else if (!string_equal(key, "max_error"))
            return fail(error, ERROR_INPUT, "%s is given twice", key);
        if (json_array_append_new(json_object_get(call->query, key),
                                  decode(value ? value : "", error)) != 0)
            return fail_within(error, "%s", key);
    }
    return true;
}

static bool dispatch(Call *call, const ApiRequest *request, Error *error) {
    AUTO_FREE char *target = string_copy(request->target);
    char *query = target;
    const Route *route = find_route(call, request->method, strsep(&query, "?"), error);
    if (!route || !decode_path(call, error) || !read_query(call, route, query, error))
        return false;
    if (call->body->length > LARGEST_BODY) {
        call->refusal = 413;
        return api_refuse_large_body(error);
    }
    if (!string_equal(route->method, "GET"))
        return route->handle(call, error);
    return database_begin_snapshot(call->database, error) &&
           database_end_transaction(call->database, route->handle(call, error), error);
}

bool api_is_download(const char *method, const char *target) {
    AUTO_FREE char *path = string_copy_part(target, strcspn(target, "?"));
    for (const Route *route = routes; route->path; route++) {
        json_auto_t *found = route_is_download(route) ? match(route->path, path) : NULL;
        if (found && string_equal(route->method, method))
            return true;
    }
    return false;
}

bool api_refuse_large_body(Error *error) {
    return fail(error, ERROR_INPUT, "the body is over %d MiB", LARGEST_BODY >> 20);
}

ApiResponse api_refusal(int status, const Error *error) {
    const char *kind = error->kind == ERROR_INPUT    ? "input"
                       : error->kind == ERROR_FAILED ? "failed"
                                                     : "environment";
    Call call = {0};
    call_reply(
        &call, status,
        json_pack("{s{ss so}}", "error", "kind", kind, "message", json_printable(error->message)));
    return call.response;
}

ApiResponse api_answer(Database *database, const ApiRequest *request) {
    json_auto_t *path = json_object(), *query = json_object();
    CampaignCache *own = request->campaign_cache ? NULL : campaign_cache_new();
    Call call = {database,        path,
                 query,           request->body ? request->body : &(Text){0},
                 request->caller, own ? own : request->campaign_cache,
                 request->hooks,  request->sink,
                 .refusal = 400};
    Error error = {0};
    bool answered = dispatch(&call, request, &error);
    campaign_cache_give_back(call.campaign_cache, call.cached_campaign);
    campaign_cache_free(own);
    if (answered)
        return call.response;
    text_free(&call.response.body);
    ApiResponse refusal = api_refusal(error.kind == ERROR_INPUT    ? call.refusal
                                      : error.kind == ERROR_FAILED ? 422
                                                                   : 503,
                                      &error);
    memcpy(refusal.allowed, call.response.allowed, sizeof refusal.allowed);
    return refusal;
}
