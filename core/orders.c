#include "core/orders.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICE_TEXTS = 64 };
static const double YEAR = 365 * 86400;

static const struct {
    const char *key;
    size_t offset;
    int64_t lowest, highest;
} integers[] = {{"priority", offsetof(Orders, priority), -1000, 1000},
                {"share", offsetof(Orders, share), 1, 1000},
                {"trials", offsetof(Orders, trials), 0, INT64_MAX},
                {"patience", offsetof(Orders, patience), 0, INT64_MAX},
                {"give_up_after", offsetof(Orders, give_up_after), 0, INT64_MAX}};

static const struct {
    const char *key;
    size_t offset;
    bool may_be_zero;
} reals[] = {{"seconds", offsetof(Orders, seconds), false},
             {"timeout", offsetof(Orders, settings.timeout), false},
             {"compile_timeout", offsetof(Orders, settings.compile_timeout), false},
             {"reference_timeout", offsetof(Orders, settings.reference_timeout), false},
             {"drift_percent", offsetof(Orders, drift_percent), true},
             {"pace", offsetof(Orders, pace), true}};

static void *member(const Orders *orders, size_t offset) {
    return (char *)orders + offset;
}

Orders orders_default(void) {
    return (Orders){.share = 1,
                    .give_up_after = 50,
                    .seconds = INFINITY,
                    .settings = default_job_settings,
                    .devices = json_array(),
                    .drift_percent = 5};
}

json_t *orders_to_json(const Orders *orders) {
    json_t *json =
        json_pack("{sb sb sO ss?}", "frontier", orders->frontier, "transfer", !orders->alone,
                  "devices", orders->devices, "baseline", orders->baseline);
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        json_object_set_new(json, integers[i].key,
                            json_integer(*(int64_t *)member(orders, integers[i].offset)));
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        json_object_set_new(json, reals[i].key,
                            json_number_or_null(*(double *)member(orders, reals[i].offset)));
    return json;
}

static bool read_devices(json_t *value, Orders *orders, Error *error) {
    bool sound = json_is_array(value) && json_array_size(value) <= MOST_DEVICE_TEXTS;
    for (size_t i = 0; sound && i < json_array_size(value); i++)
        sound = json_string_length(json_array_get(value, i)) > 0;
    json_array_extend(orders->devices, value);
    return sound || fail(error, ERROR_INPUT, "\"devices\" must be a list of at most %d names",
                         MOST_DEVICE_TEXTS);
}

static bool read_number(const char *key, const json_t *value, Orders *orders, Error *error) {
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        if (!string_equal(key, integers[i].key))
            continue;
        int64_t given = *(int64_t *)member(orders, integers[i].offset) = json_integer_value(value);
        return (json_is_integer(value) && given >= integers[i].lowest &&
                given <= integers[i].highest) ||
               fail(error, ERROR_INPUT, "\"%s\" must be an integer from %lld to %lld", key,
                    (long long)integers[i].lowest, (long long)integers[i].highest);
    }
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        if (!string_equal(key, reals[i].key))
            continue;
        double given = *(double *)member(orders, reals[i].offset) = json_number_value(value);
        if (!json_is_number(value) || given < 0 || (given == 0 && !reals[i].may_be_zero) ||
            given > YEAR)
            return fail(error, ERROR_INPUT, "\"%s\" must be a number %s 0, and at most %.0f", key,
                        reals[i].may_be_zero ? "from" : "above", YEAR);
    }
    return true;
}

static bool read_member(const char *key, json_t *value, Orders *orders, Error *error) {
    if (string_equal(key, "devices"))
        return read_devices(value, orders, error);
    if (string_equal(key, "baseline")) {
        orders->baseline = json_is_string(value) ? string_copy(json_string_value(value)) : NULL;
        return orders->baseline ||
               fail(error, ERROR_INPUT, "\"baseline\" must be a release's name");
    }
    if (string_equal(key, "frontier"))
        orders->frontier = json_is_true(value);
    else if (string_equal(key, "transfer"))
        orders->alone = json_is_false(value);
    else
        return read_number(key, value, orders, error);
    return json_is_boolean(value) || fail(error, ERROR_INPUT, "\"%s\" must be true or false", key);
}

bool orders_from_json(const json_t *json, Orders *orders, Error *error) {
    *orders = orders_default();
    if (json && !json_is_object(json))
        return fail(error, ERROR_INPUT, "the orders must be an object");
    json_auto_t *usual = orders_to_json(orders);
    AUTO_FREE const char **known = json_names(usual);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)json, key, value) {
        if (names_find(known, key) < 0)
            return fail_unknown(error, "order", key, known);
        if (!json_is_null(value) && !read_member(key, value, orders, error))
            return false;
    }
    return true;
}

void orders_free(Orders *orders) {
    json_decref(orders->devices);
    free(orders->baseline);
    *orders = (Orders){0};
}

// Whole words only, or "A10" would mean an A100.
static bool holds_words(const char *name, const char *text) {
    size_t length = strlen(text);
    for (const char *at = name; length && (at = strcasestr(at, text)); at++)
        if ((at == name || !is_identifier_character(at[-1])) &&
            !is_identifier_character(at[length]))
            return true;
    return false;
}

bool device_answers_to(const Device *device, const char *text) {
    AUTO_FREE char *plain_arch = string_printf("sm_%d", device->capability);
    return holds_words(device->name, text) || string_equal(device->arch, text) ||
           string_equal(plain_arch, text);
}

bool orders_allow_device(const Orders *orders, const Device *device) {
    for (size_t i = 0; i < json_array_size(orders->devices); i++)
        if (device_answers_to(device, json_string_value(json_array_get(orders->devices, i))))
            return true;
    return json_array_size(orders->devices) == 0;
}
