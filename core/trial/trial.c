#include "core/trial/trial.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/expr/value.h"

static const double LONGEST_MS = 1e15;

const char *const status_names[] = {"ok",           "inaccurate", "wrong",   "compile_error",
                                    "launch_error", "crash",      "timeout", NULL};
const char *const stage_names[] = {"search", "check", "final", NULL};
const char *const timing_mode_names[] = {"warm", "cold", "warm-graph", "cold-graph", NULL};

static const struct {
    const char *key;
    size_t offset;
} numbers[] = {{"ms", offsetof(Trial, ms)},
               {"ms_low", offsetof(Trial, ms_low)},
               {"ms_high", offsetof(Trial, ms_high)},
               {"brief_ms", offsetof(Trial, brief_ms)},
               {"sustained_ms", offsetof(Trial, sustained_ms)},
               {"error", offsetof(Trial, error)},
               {"row_error", offsetof(Trial, row_error)},
               {"element_error", offsetof(Trial, element_error)}};

static double *number_in(const Trial *trial, size_t index) {
    return (double *)((const char *)trial + numbers[index].offset);
}

Trial trial_make(void) {
    Trial trial = {.details = json_object()};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *number_in(&trial, i) = NAN;
    return trial;
}

void trial_fail(Trial *trial, Status status, const char *format, ...) {
    AUTO_TEXT Text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    free(trial->message);
    trial->message = string_printable(text_string(&message), LONGEST_MESSAGE);
    trial->status = status;
    trial->ms = trial->ms_low = trial->ms_high = trial->brief_ms = trial->sustained_ms = NAN;
}

void trial_note(Trial *trial, const char *key, json_t *value) {
    json_object_set_new(trial->details, key, value);
}

char *trial_headline(const Trial *trial) {
    const char *line = trial->message ? trial->message : "";
    // A compiler's log starts with where it was, and with warnings.
    const char *found = trial->status == STATUS_COMPILE_ERROR ? strstr(line, "error") : NULL;
    while (found && found > line && found[-1] != '\n')
        found--;
    line = found ? found : line;
    return string_printf("%.*s", (int)strcspn(line, "\n"), line);
}

char *trial_cause(const Trial *trial) {
    AUTO_FREE char *headline = trial_headline(trial);
    Text cause = {0};
    text_add(&cause, status_names[trial->status]);
    for (const char *next = headline; *next; next++)
        if (!isdigit((unsigned char)*next))
            text_append(&cause, next, 1);
    return text_take(&cause);
}

json_t *twin_details(const json_t *config, const Trial *measured) {
    AUTO_FREE char *text = settings_to_text(config);
    json_t *details = json_pack("{ss}", "same_as", text);
    for (const char *const *key =
             NAMES("tables", "previews", "preview_error", "own_shape_only", "killed");
         *key; key++)
        json_object_set(details, *key, json_object_get(measured->details, *key));
    return details;
}

bool trial_is_slower(const Trial *before, const Trial *now, double tolerance) {
    return !(fmin(now->ms, now->ms_low) <= fmax(before->ms, before->ms_high) * (1 + tolerance));
}

void trial_free(Trial *trial) {
    free(trial->message);
    json_decref(trial->details);
    *trial = (Trial){0};
}

static json_t *to_json(const Trial *trial, bool with_nulls) {
    json_t *json = json_pack("{ss}", "status", status_names[trial->status]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (with_nulls || isfinite(*number_in(trial, i)))
            json_object_set_new(json, numbers[i].key, json_number_or_null(*number_in(trial, i)));
    json_object_set_new(json, "message", json_string(trial->message ? trial->message : ""));
    json_object_set(json, "details", trial->details);
    return json;
}

json_t *trial_to_json(const Trial *trial) {
    return to_json(trial, true);
}

json_t *trial_to_sparse_json(const Trial *trial) {
    return to_json(trial, false);
}

json_t *trial_summary_to_json(const Trial *trial) {
    return json_pack("{so so so so}", "ms", json_number_or_null(trial->ms), "ms_low",
                     json_number_or_null(trial->ms_low), "ms_high",
                     json_number_or_null(trial->ms_high), "error",
                     json_number_or_null(trial->error));
}

Trial trial_from_json(const json_t *json, bool timed) {
    Trial trial = trial_make();
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *number_in(&trial, i) = json_number_at(json, numbers[i].key);
    json_object_update(trial.details, json_object_get(json, "details"));
    // The database would refuse these, and with them the whole batch.
    trial.ms = trial.ms > 0 ? trial.ms : NAN;
    trial.error = trial.error >= 0 ? trial.error : NAN;
    if (!(fabs(json_number_at(trial.details, "busy_ms")) < LONGEST_MS))
        json_object_del(trial.details, "busy_ms");
    int status = names_find(status_names, json_text_at(json, "status"));
    if (status < 0)
        trial_fail(&trial, STATUS_CRASH, "the result has no known status");
    else if (!status_is_sound((Status)status))
        trial_fail(&trial, (Status)status, "%s", json_text_at(json, "message"));
    else if (!(trial.error >= 0))
        trial_fail(&trial, STATUS_WRONG, "the error is not a finite number");
    else if (timed && !(trial.ms > 0))
        trial_fail(&trial, STATUS_LAUNCH_ERROR, "the timer gave no positive, finite time");
    else
        trial.status = (Status)status;
    return trial;
}

const char *timing_mode_name(TimingMode mode) {
    return timing_mode_names[mode.cold + 2 * mode.graph];
}

bool timing_mode_parse(const char *name, TimingMode *mode, Error *error) {
    int index = names_find(timing_mode_names, name);
    if (index < 0)
        return fail_unknown(error, "timing mode", name, timing_mode_names);
    *mode = (TimingMode){.cold = index % 2, .graph = index / 2};
    return true;
}
