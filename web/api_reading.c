#include "web/api_reading.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

#include "web/api_root.h"

enum { MOST_READINGS = 5 };

char *api_escape(const char *text) {
    char *escaped = curl_easy_escape(NULL, text, 0), *copy = string_copy(escaped);
    curl_free(escaped);
    return copy;
}

void api_read_error(int status, const Text *body, Error *error) {
    json_auto_t *json = json_loadb(text_string(body), body->length, 0, NULL);
    const json_t *told = json_object_get(json, "error");
    int kind = names_find(NAMES("failed", "input", "environment"), json_text_at(told, "kind"));
    AUTO_FREE char *message = string_printable(json_text_at(told, "message"), SIZE_MAX);
    if (kind < 0)
        error_set(error, ERROR_ENVIRONMENT, "the server answered with status %d", status);
    else
        error_set(error, (ErrorKind)(ERROR_FAILED + kind), "%s", message);
}

// Appends the page's items. `after` is NULL for the first page.
static json_t *read_page(ApiGetter *get, void *context, const char *path, const char *after,
                         json_t *items, Error *error) {
    AUTO_FREE char *cursor = api_escape(after ? after : "");
    AUTO_FREE char *target =
        string_printf("%s?limit=%d%s%s", path, LARGEST_PAGE, after ? "&after=" : "", cursor);
    json_auto_t *page = get(context, target, error);
    if (page && json_array_extend(items, json_object_get(page, "items")) != 0) {
        error_set(error, ERROR_ENVIRONMENT, "the server's answer to %s is not a list", path);
        return NULL;
    }
    return json_incref(page);
}

// Appends every item, and gives the pages.
static json_t *read_pages(ApiGetter *get, void *context, const char *path, json_t *items,
                          Error *error) {
    json_auto_t *pages = json_array();
    const char *after = NULL;
    do {
        json_t *page = read_page(get, context, path, after, items, error);
        if (json_array_append_new(pages, page) != 0)
            return NULL;
        after = json_string_value(json_object_get(page, "next"));
    } while (after);
    return json_incref(pages);
}

json_t *api_read_list(ApiGetter *get, void *context, const char *path, Error *error) {
    json_auto_t *items = json_array();
    json_auto_t *pages = read_pages(get, context, path, items, error);
    return pages ? json_incref(items) : NULL;
}

static int compare_rows(const void *a, const void *b) {
    int64_t first = ((const Row *)a)->id, second = ((const Row *)b)->id;
    return (first > second) - (first < second);
}

static bool add_rows(Target *target, const json_t *items, Error *error) {
    size_t index;
    json_t *item;
    json_array_foreach (items, index, item) {
        int stage = names_find(stage_names, json_text_at(item, "stage"));
        if (stage < 0 || !json_is_object(json_object_get(item, "config")))
            return fail(error, ERROR_ENVIRONMENT, "the server gave a malformed row");
        *APPEND(target->rows, target->row_count) = row_from_json(item);
    }
    if (target->row_count)
        qsort(target->rows, target->row_count, sizeof *target->rows, compare_rows);
    return true;
}

// A final round that ends between two pages would mix the finalists of two rounds.
static bool read_rows(ApiGetter *get, void *context, const char *campaign_path, Target *target,
                      Error *error) {
    AUTO_FREE char *path =
        string_printf("%s/targets/%lld/rows", campaign_path, (long long)target->id);
    for (int reading = 0; reading < MOST_READINGS; reading++) {
        json_auto_t *items = json_array();
        json_auto_t *pages = read_pages(get, context, path, items, error);
        if (!pages)
            return false;
        const json_t *last = json_array_get(pages, json_array_size(pages) - 1);
        target->searched_since_final = json_is_true(json_object_get(last, "searched_since_final"));
        if (json_integer_at(json_array_get(pages, 0), "final_round") ==
            json_integer_at(last, "final_round"))
            return add_rows(target, items, error);
    }
    return fail(error, ERROR_ENVIRONMENT, "the finalists kept changing while they were read");
}

bool api_read_results(ApiGetter *get, void *context, const char *name, bool with_rows,
                      Results *results, Error *error) {
    *results = (Results){0};
    AUTO_FREE char *escaped = api_escape(name);
    AUTO_FREE char *path = string_printf(API_ROOT "/campaigns/%s", escaped);
    AUTO_FREE char *package_path = string_printf("%s/package", path);
    json_auto_t *told = get(context, path, error);
    json_auto_t *package = told ? get(context, package_path, error) : NULL;
    if (!package || !campaign_from_json(&results->campaign, told, package, error))
        return false;
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(told, "targets"), index, item) {
        Target *target = APPEND(results->targets, results->target_count);
        *target = target_from_json(item);
        target_take_objective(target, &results->campaign);
        if (with_rows && !read_rows(get, context, path, target, error))
            return false;
    }
    return true;
}

const json_t *api_target_progress(const json_t *campaign, const json_t *target) {
    const json_t *told = json_object_get(json_object_get(campaign, "progress"), "targets");
    for (size_t i = 0; i < json_array_size(told); i++)
        if (json_integer_at(json_array_get(told, i), "id") == json_integer_at(target, "id"))
            return json_array_get(told, i);
    return NULL;
}
