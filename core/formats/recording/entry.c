#include "core/formats/recording/entry.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "core/formats/recording/t4_time.h"

// Early versions of Kernel Tuner gave a failure this time.
static const double failed_ms = 1e20;

// If a status has several names, exports write the first.
static const struct {
    const char *name, *invalidity; // in a cache, and in T4
    Status status;
} failures[] = {{"CompilationFailedConfig", "compile", STATUS_COMPILE_ERROR},
                {"RuntimeFailedConfig", "runtime", STATUS_LAUNCH_ERROR},
                {"InvalidConfig", "constraints", STATUS_LAUNCH_ERROR},
                {"ErrorConfig", "", STATUS_LAUNCH_ERROR},
                {"ErrorConfig", "correctness", STATUS_WRONG},
                {"ErrorConfig", "timeout", STATUS_TIMEOUT}};
enum { UNNAMED_FAILURE = 3 };

const char *recording_failure_name(Status status) {
    return failures[status == STATUS_COMPILE_ERROR ? 0 : 1].name;
}

static void set_failure(EntryResult *found, size_t failure, const char *message) {
    found->record.status = failures[failure].status;
    found->record.failure = failures[failure].name;
    found->message = *message ? message : failures[failure].name;
}

static void heed_failure_name(EntryResult *found, const json_t *value) {
    for (size_t i = 0; json_is_string(value) && i <= UNNAMED_FAILURE; i++)
        if (string_equal(json_string_value(value), failures[i].name))
            set_failure(found, i, "");
}

// As recording_entry_set wrote it.
static const json_t *own_member(const json_t *entry, const char *displaced_name) {
    const json_t *displaced = json_object_get(entry, displaced_name);
    return displaced ? displaced
                     : json_object_get(entry, displaced_name + strlen(DISPLACED_PREFIX));
}
#define OWN_MEMBER(entry, name) own_member(entry, DISPLACED_PREFIX name)

static const char *own_status(const json_t *entry) {
    const char *status = json_string_value(OWN_MEMBER(entry, "status"));
    return status ? status : "";
}

// A result that was merely over tiletune's error budget has its time and its error.
static bool was_over_budget(const json_t *entry) {
    return string_equal(own_status(entry), status_names[STATUS_INACCURATE]);
}

// What both formats share. `time` and `given_error` may be NULL, and `time_ms` is the unit of
// `time`. The entry's "status" is tiletune's own.
static bool finish(EntryResult *found, const json_t *entry, const json_t *time, double time_ms,
                   const json_t *given_error, Error *error) {
    Record *record = &found->record;
    record->ms = !time                 ? samples_mean(found->samples) * found->sample_ms
                 : json_is_array(time) ? samples_mean(time) * time_ms
                                       : json_number_value(time) * time_ms;
    if (!record->failure &&
        (json_is_null(time) || json_number_value(time) >= failed_ms || record->ms >= failed_ms))
        set_failure(found, UNNAMED_FAILURE, "a time that is not finite");
    int exact = names_find(status_names, own_status(entry));
    if (record->failure && exact >= 0 && !status_is_sound((Status)exact))
        record->status = (Status)exact;
    if (!(record->compile_ms >= 0 && isfinite(record->compile_ms)))
        record->compile_ms = NAN;
    record->error = json_is_number(given_error) ? json_number_value(given_error) : NAN;
    if (record->failure) {
        record->ms = record->error = NAN;
        return true;
    }
    if (!(record->ms > 0))
        return fail(error, ERROR_INPUT,
                    "\"time\" is neither a positive number nor a failure such as \"%s\"",
                    failures[0].name);
    return !given_error || record->error >= 0 ||
           fail(error, ERROR_INPUT, "\"error\" is not a finite number of zero or more");
}

bool entry_result_from_cache(const json_t *entry, EntryResult *found, Error *error) {
    const json_t *compile = OWN_MEMBER(entry, "compile_time");
    *found = (EntryResult){
        {STATUS_OK, .compile_ms = json_is_number(compile) ? json_number_value(compile) : NAN,
         .launch = launch_facts_from_json(OWN_MEMBER(entry, "launch"))},
        .samples = json_object_get(entry, "times"),
        .sample_ms = 1};
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)entry, key, member)
        heed_failure_name(found, member);
    if (!found->record.failure && *json_text_at(entry, "__error__"))
        set_failure(found, UNNAMED_FAILURE, json_text_at(entry, "__error__"));
    if (was_over_budget(entry) && json_is_number(OWN_MEMBER(entry, "time"))) {
        found->record.status = STATUS_OK;
        found->record.failure = NULL;
    }
    return finish(found, entry, OWN_MEMBER(entry, "time"), 1, OWN_MEMBER(entry, "error"), error);
}

static bool read_invalidity(const json_t *result, EntryResult *found, Error *error) {
    const char *invalidity = json_text_at(result, "invalidity"),
               *message = json_text_at(result, "message");
    if (string_equal(invalidity, "correct") || was_over_budget(result))
        return true;
    for (size_t i = 0; *invalidity && i < COUNT_OF(failures); i++) {
        if (string_equal(invalidity, failures[i].invalidity)) {
            set_failure(found, i, *message ? message : i > UNNAMED_FAILURE ? invalidity : "");
            return true;
        }
    }
    return fail(error, ERROR_INPUT,
                "\"invalidity\" must be correct, compile, runtime, correctness, constraints or "
                "timeout");
}

bool entry_result_from_t4(const json_t *result, T4Units units, EntryResult *found, Error *error) {
    const json_t *times = json_object_get(result, "times"), *measured = t4_time(result),
                 *time = json_object_get(measured, "value"),
                 *inaccuracy = json_object_get(t4_measurement(result, "error"), "value");
    double time_ms = isnan(units.file) ? units.usual : units.file;
    if (!t4_measurement_unit(measured, &time_ms, error))
        return false;
    double unit_ms = isnan(units.file) ? time_ms : units.file;
    // The schema and the tools that write it disagree on the name of the compile time.
    double compile = json_number_at(times, "compilation_time");
    compile = isnan(compile) ? json_number_at(times, "compilation") : compile;
    *found = (EntryResult){{STATUS_OK, .compile_ms = compile * unit_ms},
                           .samples = json_object_get(times, "runtimes"),
                           .sample_ms = unit_ms};
    heed_failure_name(found, time);
    return read_invalidity(result, found, error) &&
           finish(found, result, time, time_ms, inaccuracy, error);
}

static void add_metric(json_t *metrics, const char *name, json_t *value) {
    for (const char *const *known = NAMES("", "time", "error", "compile_time", "verification_time",
                                          "benchmark_time", "strategy_time", "framework_time");
         *known; known++)
        if (strcasecmp(name, *known) == 0)
            return;
    if (json_is_number(value) && !string_starts_with(name, DISPLACED_PREFIX))
        json_object_set(metrics, name, value);
}

json_t *metrics_of(const json_t *entry, bool is_t4) {
    json_t *metrics = json_object(), *member;
    const char *name;
    size_t index;
    if (is_t4) {
        const json_t *time = t4_time(entry);
        json_array_foreach (json_object_get(entry, "measurements"), index, member)
            if (member != time)
                add_metric(metrics, json_text_at(member, "name"), json_object_get(member, "value"));
    } else {
        json_object_foreach ((json_t *)entry, name, member)
            add_metric(metrics, name, member);
    }
    return metrics;
}

double timestamp_seconds(const char *text) {
    struct tm moment = {0}, zone = {0};
    const char *next = strptime(text, "%Y-%m-%d", &moment);
    if (!next || (*next != ' ' && *next != 'T') || !(next = strptime(next + 1, "%T", &moment)) ||
        moment.tm_year < 70)
        return NAN;
    double fraction = 0, weight = 0.1;
    for (next += *next == '.'; *next >= '0' && *next <= '9'; next++) {
        fraction += weight * (*next - '0');
        weight /= 10;
    }
    (void)strptime(next, "%z", &zone);
    return (double)(timegm(&moment) - zone.tm_gmtoff) + fraction;
}
