#include "core/campaign/submit_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICE_TEXTS = 64, LONGEST_SET_ID = 200 };
static const double YEAR = 365 * 86400;

static const struct {
    const char *key;
    size_t offset;
    int64_t lowest, highest;
} integers[] = {{"priority", offsetof(SubmitOptions, priority), -1000, 1000},
                {"share", offsetof(SubmitOptions, share), 1, 1000},
                {"trials", offsetof(SubmitOptions, trials), 0, INT64_MAX},
                {"patience", offsetof(SubmitOptions, patience), 0, INT64_MAX},
                {"give_up_after", offsetof(SubmitOptions, give_up_after), 0, INT64_MAX}};

static const struct {
    const char *key;
    size_t offset;
    bool may_be_zero;
} reals[] = {{"seconds", offsetof(SubmitOptions, seconds), false},
             {"timeout", offsetof(SubmitOptions, settings.timeout), false},
             {"compile_timeout", offsetof(SubmitOptions, settings.compile_timeout), false},
             {"reference_timeout", offsetof(SubmitOptions, settings.reference_timeout), false},
             {"drift_percent", offsetof(SubmitOptions, drift_percent), true},
             {"pace", offsetof(SubmitOptions, pace), true}};

static void *member(const SubmitOptions *submit_options, size_t offset) {
    return (char *)submit_options + offset;
}

SubmitOptions submit_options_default(void) {
    return (SubmitOptions){.share = 1,
                           .give_up_after = 50,
                           .seconds = INFINITY,
                           .settings = default_job_settings,
                           .devices = json_array(),
                           .drift_percent = 5};
}

json_t *submit_options_to_json(const SubmitOptions *submit_options) {
    json_t *json = json_pack("{sb sb sO ss?}", "frontier", submit_options->frontier, "transfer",
                             !submit_options->alone, "devices", submit_options->devices, "baseline",
                             submit_options->baseline);
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        json_object_set_new(json, integers[i].key,
                            json_integer(*(int64_t *)member(submit_options, integers[i].offset)));
    for (size_t i = 0; i < COUNT_OF(reals); i++)
        json_object_set_new(
            json, reals[i].key,
            json_number_or_null(*(double *)member(submit_options, reals[i].offset)));
    if (submit_options->set)
        json_object_set_new(json, "set",
                            json_pack("{ss sI}", "id", submit_options->set, "size",
                                      (json_int_t)submit_options->set_size));
    return json;
}

static bool read_devices(json_t *value, SubmitOptions *submit_options, Error *error) {
    bool sound = json_is_array(value) && json_array_size(value) <= MOST_DEVICE_TEXTS;
    for (size_t i = 0; sound && i < json_array_size(value); i++)
        sound = json_string_length(json_array_get(value, i)) > 0;
    json_array_extend(submit_options->devices, value);
    return sound || fail(error, ERROR_INPUT, "\"devices\" must be a list of at most %d names",
                         MOST_DEVICE_TEXTS);
}

static bool read_set(const json_t *value, SubmitOptions *submit_options, Error *error) {
    size_t length = json_string_length(json_object_get(value, "id"));
    submit_options->set = string_copy(json_text_at(value, "id"));
    submit_options->set_size = json_integer_at(value, "size");
    return (length && length <= LONGEST_SET_ID && submit_options->set_size > 0 &&
            json_object_size(value) == 2) ||
           fail(error, ERROR_INPUT,
                "\"set\" must have an \"id\" of 1 to %d bytes and a \"size\" of 1 or more",
                LONGEST_SET_ID);
}

static bool read_number(const char *key, const json_t *value, SubmitOptions *submit_options,
                        Error *error) {
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        if (!string_equal(key, integers[i].key))
            continue;
        int64_t given = *(int64_t *)member(submit_options, integers[i].offset) =
            json_integer_value(value);
        return (json_is_integer(value) && given >= integers[i].lowest &&
                given <= integers[i].highest) ||
               fail(error, ERROR_INPUT, "\"%s\" must be an integer from %lld to %lld", key,
                    (long long)integers[i].lowest, (long long)integers[i].highest);
    }
    for (size_t i = 0; i < COUNT_OF(reals); i++) {
        if (!string_equal(key, reals[i].key))
            continue;
        double given = *(double *)member(submit_options, reals[i].offset) =
            json_number_value(value);
        if (!json_is_number(value) || given < 0 || (given == 0 && !reals[i].may_be_zero) ||
            given > YEAR)
            return fail(error, ERROR_INPUT, "\"%s\" must be a number %s 0, and at most %.0f", key,
                        reals[i].may_be_zero ? "from" : "above", YEAR);
    }
    return true;
}

static bool read_member(const char *key, json_t *value, SubmitOptions *submit_options,
                        Error *error) {
    if (string_equal(key, "devices"))
        return read_devices(value, submit_options, error);
    if (string_equal(key, "set"))
        return read_set(value, submit_options, error);
    if (string_equal(key, "baseline")) {
        submit_options->baseline =
            json_is_string(value) ? string_copy(json_string_value(value)) : NULL;
        return submit_options->baseline ||
               fail(error, ERROR_INPUT, "\"baseline\" must be a release's name");
    }
    if (string_equal(key, "frontier"))
        submit_options->frontier = json_is_true(value);
    else if (string_equal(key, "transfer"))
        submit_options->alone = json_is_false(value);
    else
        return read_number(key, value, submit_options, error);
    return json_is_boolean(value) || fail(error, ERROR_INPUT, "\"%s\" must be true or false", key);
}

bool submit_options_from_json(const json_t *json, SubmitOptions *submit_options, Error *error) {
    *submit_options = submit_options_default();
    if (json && !json_is_object(json))
        return fail(error, ERROR_INPUT, "the orders must be an object");
    json_auto_t *usual = submit_options_to_json(submit_options);
    json_object_set_new(usual, "set", json_null());
    AUTO_FREE const char **known = json_names(usual);
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)json, key, value) {
        if (names_find(known, key) < 0)
            return fail_unknown(error, "order", key, known);
        if (!json_is_null(value) && !read_member(key, value, submit_options, error))
            return false;
    }
    return true;
}

void submit_options_free(SubmitOptions *submit_options) {
    json_decref(submit_options->devices);
    free(submit_options->baseline);
    free(submit_options->set);
    *submit_options = (SubmitOptions){0};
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

bool submit_options_allow_device(const SubmitOptions *submit_options, const Device *device) {
    for (size_t i = 0; i < json_array_size(submit_options->devices); i++)
        if (device_answers_to(device,
                              json_string_value(json_array_get(submit_options->devices, i))))
            return true;
    return json_array_size(submit_options->devices) == 0;
}
