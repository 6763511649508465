// A trial as JSON, which is how it is sent, stored and exported.
#include <math.h>
#include <stdlib.h>

#include "core/trial/trial.h"

// The database sums metrics, and would refuse a whole batch for a value that overflows.
static const double LARGEST_METRIC = 1e15;

typedef struct {
    const char *key;
    size_t offset;
} Field;
#define FIELD(name)                                                                                \
    { #name, offsetof(Trial, name) }
#define VALUE_OF(type, trial, field) (*(type *)((const char *)(trial) + (field).offset))

static const Field numbers[] = {FIELD(ms),        FIELD(ms_low),       FIELD(ms_high),
                                FIELD(brief_ms),  FIELD(sustained_ms), FIELD(error),
                                FIELD(row_error), FIELD(element_error)};
static const Field texts[] = {FIELD(program), FIELD(same_as), FIELD(own_shape_only)};
static const Field flags[] = {FIELD(cached), FIELD(killed), FIELD(approximate), FIELD(shortlisted)};
static const Field costs[] = {
    FIELD(cost.whole), FIELD(cost.on_device),    FIELD(cost.references),  FIELD(cost.verification),
    FIELD(cost.start), FIELD(cost.check_shapes), FIELD(cost.check_builds)};
static const char *const ranked_by_names[] = {"", "brief", "sustained", NULL};

static double *metric_named(Trial *trial, const char *key) {
    for (int metric = METRIC_TIME + 1; metric < METRIC_COUNT; metric++) {
        const MetricInfo *info = &metric_table[metric];
        if (string_equal(key, info->key))
            return &trial->metrics[metric].value;
        if (string_equal(key, info->low_key))
            return &trial->metrics[metric].low;
        if (string_equal(key, info->high_key))
            return &trial->metrics[metric].high;
    }
    return NULL;
}

// Returns whether the key names a field or a metric.
static bool set_field(Trial *trial, const char *key, const json_t *value) {
    const char *text = json_string_value(value);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (string_equal(key, texts[i].key)) {
            free(VALUE_OF(char *, trial, texts[i]));
            VALUE_OF(char *, trial, texts[i]) = text ? string_copy(text) : NULL;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (string_equal(key, flags[i].key)) {
            VALUE_OF(bool, trial, flags[i]) = json_is_true(value);
            return true;
        }
    }
    if (string_equal(key, "ranked_by")) {
        int found = text ? names_find(ranked_by_names, text) : -1;
        trial->ranked_by = found < 0 ? RANKED_BY_NONE : (RankedBy)found;
        return true;
    }
    if (string_equal(key, "footprint_bytes")) {
        trial->footprint_bytes = json_integer_value(value);
        return true;
    }
    double *metric = metric_named(trial, key), number = json_number_value(value);
    if (metric)
        *metric = json_is_number(value) && fabs(number) < LARGEST_METRIC ? number : NAN;
    return metric;
}

void trial_note(Trial *trial, const char *key, json_t *value) {
    if (set_field(trial, key, value))
        json_decref(value);
    else
        json_object_set_new(trial->details, key, value);
}

void trial_note_all(Trial *trial, const json_t *details) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)details, key, value)
        trial_note(trial, key, json_incref(value));
}

static void set_if_measured(json_t *json, const char *key, double number) {
    if (isfinite(number))
        json_object_set_new_nocheck(json, key, json_real(number));
}

static void set_metric(json_t *json, const Trial *trial, Metric metric) {
    set_if_measured(json, metric_table[metric].key, trial->metrics[metric].value);
    set_if_measured(json, metric_table[metric].low_key, trial->metrics[metric].low);
    set_if_measured(json, metric_table[metric].high_key, trial->metrics[metric].high);
}

json_t *trial_details_to_json(const Trial *trial) {
    json_t *json = json_object();
    for (int metric = METRIC_TIME + 1; metric < METRIC_COUNT; metric++)
        set_metric(json, trial, (Metric)metric);
    // The view `results` sums this one, and has always given a whole sum as an integer.
    double busy_ms = trial_metric(trial, METRIC_BUSY_TIME);
    if (fabs(busy_ms) < LARGEST_METRIC && busy_ms == floor(busy_ms))
        json_object_set_new(json, metric_table[METRIC_BUSY_TIME].key,
                            json_integer((json_int_t)busy_ms));
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (VALUE_OF(char *, trial, texts[i]))
            json_object_set_new(json, texts[i].key, json_string(VALUE_OF(char *, trial, texts[i])));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (VALUE_OF(bool, trial, flags[i]))
            json_object_set_new(json, flags[i].key, json_true());
    if (trial->footprint_bytes)
        json_object_set_new(json, "footprint_bytes", json_integer(trial->footprint_bytes));
    if (trial->ranked_by)
        json_object_set_new(json, "ranked_by", json_string(ranked_by_names[trial->ranked_by]));
    json_object_update(json, trial->details);
    return json;
}

static json_t *to_json(const Trial *trial, bool with_nulls) {
    json_t *json = json_object();
    json_object_set_new(json, "status", json_string(status_names[trial->status]));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        double number = VALUE_OF(double, trial, numbers[i]);
        if (with_nulls || isfinite(number))
            json_object_set_new(json, numbers[i].key, json_number_or_null(number));
    }
    json_object_set_new(json, "message", json_string(trial->message ? trial->message : ""));
    json_object_set_new(json, "details", trial_details_to_json(trial));
    return json;
}

json_t *trial_to_json(const Trial *trial) {
    return to_json(trial, true);
}

json_t *trial_to_sparse_json(const Trial *trial) {
    json_t *json = to_json(trial, false);
    if (trial->device_was_shared)
        json_object_set_new(json, "device_was_shared", json_true());
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        if (VALUE_OF(double, trial, costs[i]) > 0)
            set_if_measured(json, costs[i].key, VALUE_OF(double, trial, costs[i]));
    return json;
}

json_t *trial_energy_to_json(const Trial *trial) {
    json_t *json = json_object();
    set_metric(json, trial, METRIC_ENERGY);
    return json;
}

json_t *trial_summary_to_json(const Trial *trial) {
    json_t *json =
        json_pack("{so so so so}", "ms", json_number_or_null(trial->ms), "ms_low",
                  json_number_or_null(trial->ms_low), "ms_high",
                  json_number_or_null(trial->ms_high), "error", json_number_or_null(trial->error));
    set_metric(json, trial, METRIC_ENERGY);
    return json;
}

Trial trial_from_json(const json_t *json, bool timed) {
    Trial trial = trial_make();
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        VALUE_OF(double, &trial, numbers[i]) = json_number_at(json, numbers[i].key);
    trial_note_all(&trial, json_object_get(json, "details"));
    trial.device_was_shared = json_is_true(json_object_get(json, "device_was_shared"));
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        VALUE_OF(double, &trial, costs[i]) =
            fmin(fmax(json_number_at(json, costs[i].key), 0), LARGEST_METRIC);
    // The database would refuse these, and with them the whole batch.
    trial.ms = trial.ms > 0 ? trial.ms : NAN;
    if (!(trial_metric(&trial, METRIC_ENERGY) > 0))
        trial.metrics[METRIC_ENERGY] = (MetricValue){NAN, NAN, NAN};
    trial.error = trial.error >= 0 ? trial.error : NAN;
    int status = names_find(status_names, json_text_at(json, "status"));
    if (status < 0)
        trial_fail(&trial, STATUS_CRASH, "the result has no known status");
    else if (!status_is_sound((Status)status))
        trial_fail(&trial, (Status)status, "%s", json_text_at(json, "message"));
    else if (!(trial.error >= 0))
        trial_fail(&trial, STATUS_WRONG, "the error is not a finite number");
    else
        trial.status = (Status)status;
    if (timed)
        trial_require_time(&trial);
    return trial;
}
