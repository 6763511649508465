#include "core/formats/recording/t4_time.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// NaN if it is no unit of time.
static double unit_ms(const char *name) {
    const struct {
        double ms;
        const char *const *names;
    } units[] = {
        {1e3, NAMES("s", "sec", "second", "seconds")},
        {1, NAMES("ms", "msec", "millisecond", "milliseconds", "miliseconds")},
        {1e-3, NAMES("us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds")},
        {1e-6, NAMES("ns", "nsec", "nanosecond", "nanoseconds")},
    };
    for (size_t i = 0; i < COUNT_OF(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (strcasecmp(name, *known) == 0)
                return units[i].ms;
    return NAN;
}

static bool read_unit(const json_t *unit, double *ms, Error *error) {
    if (!unit || json_is_null(unit) || (json_is_string(unit) && !json_string_length(unit)))
        return true;
    *ms = json_is_string(unit) ? unit_ms(json_string_value(unit)) : NAN;
    if (!isnan(*ms))
        return true;
    AUTO_FREE char *text = json_to_line(unit);
    return fail(error, ERROR_INPUT,
                "unknown time unit %.100s; expected seconds, milliseconds, microseconds or "
                "nanoseconds",
                text);
}

bool t4_measurement_unit(const json_t *measurement, double *ms, Error *error) {
    return read_unit(json_object_get(measurement, "unit"), ms, error);
}

bool t4_file_unit(const json_t *metadata, double *ms, Error *error) {
    const char *key;
    json_t *unit;
    json_object_foreach ((json_t *)metadata, key, unit)
        if ((strcasecmp(key, "timeunit") == 0 || strcasecmp(key, "time_unit") == 0) &&
            !read_unit(unit, ms, error))
            return fail_within(error, "metadata.%s", key);
    return true;
}

double samples_mean(const json_t *samples) {
    double sum = 0;
    for (size_t i = 0; i < json_array_size(samples); i++)
        sum += json_is_number(json_array_get(samples, i))
                   ? json_number_value(json_array_get(samples, i))
                   : NAN;
    return json_array_size(samples) ? sum / (double)json_array_size(samples) : NAN;
}

const json_t *t4_measurement(const json_t *result, const char *name) {
    const json_t *measurements = json_object_get(result, "measurements");
    for (size_t i = 0; i < json_array_size(measurements); i++)
        if (strcasecmp(json_text_at(json_array_get(measurements, i), "name"), name) == 0)
            return json_array_get(measurements, i);
    return NULL;
}

static bool has_value(const json_t *measurement, double value) {
    return fabs(json_number_at(measurement, "value") - value) <= 1e-6 * value;
}

// An objective may also be an energy or a rate. A time whose unit is unknown must still be found,
// to be refused.
static bool is_time(const json_t *objective, double mean_runtime) {
    const char *name = json_text_at(objective, "name");
    for (const char *const *word = NAMES("time", "duration", "latency"); *word; word++)
        if (strcasestr(name, *word))
            return true;
    return !isnan(unit_ms(json_text_at(objective, "unit"))) || has_value(objective, mean_runtime);
}

const json_t *t4_time(const json_t *result) {
    enum { MOST_OBJECTIVES = 16 };
    const json_t *found = t4_measurement(result, "time");
    if (found)
        return found;
    double mean = samples_mean(json_object_get(json_object_get(result, "times"), "runtimes"));
    const json_t *objectives = json_object_get(result, "objectives");
    for (size_t i = 0; i < json_array_size(objectives) && i < MOST_OBJECTIVES; i++) {
        const char *name = json_string_value(json_array_get(objectives, i));
        found = name ? t4_measurement(result, name) : NULL;
        if (found && is_time(found, mean))
            return found;
    }
    for (const char *const *name =
             NAMES("TotalDuration", "duration", "runtime", "kernel_time", "latency");
         *name; name++)
        if ((found = t4_measurement(result, *name)))
            return found;
    const json_t *measurements = json_object_get(result, "measurements");
    for (size_t i = 0; i < json_array_size(measurements); i++) {
        found = json_array_get(measurements, i);
        if (!isnan(unit_ms(json_text_at(found, "unit"))) && has_value(found, mean))
            return found;
    }
    return NULL;
}
