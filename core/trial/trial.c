#include "core/trial/trial.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/expr/value.h"

const char *const status_names[] = {"ok",           "inaccurate", "wrong",   "compile_error",
                                    "launch_error", "crash",      "timeout", NULL};
const char *const stage_names[] = {"search", "check", "final", NULL};
const char *const timing_mode_names[] = {"warm",       "cold",     "warm-graph",
                                         "cold-graph", "rotating", NULL};

static const MetricValue UNMEASURED = {NAN, NAN, NAN};

Trial trial_make(void) {
    Trial trial = {.details = json_object()};
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        trial.metrics[metric] = UNMEASURED;
    trial.brief_ms = trial.sustained_ms = trial.error = trial.row_error = trial.element_error = NAN;
    return trial;
}

static char *copy_if_set(const char *text) {
    return text ? string_copy(text) : NULL;
}

Trial trial_copy(const Trial *trial) {
    Trial copy = *trial;
    copy.message = copy_if_set(trial->message);
    copy.program = copy_if_set(trial->program);
    copy.same_as = copy_if_set(trial->same_as);
    copy.own_shape_only = copy_if_set(trial->own_shape_only);
    copy.details = json_copy(trial->details);
    return copy;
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
    trial->brief_ms = trial->sustained_ms = NAN;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (!metric_table[metric].is_overhead)
            trial->metrics[metric] = UNMEASURED;
}

void trial_require_time(Trial *trial) {
    if (status_is_sound(trial->status) && !(trial->ms > 0 && isfinite(trial->ms)))
        trial_fail(trial, STATUS_LAUNCH_ERROR, "the timer gave no positive, finite time");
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

Trial trial_for_same_program(const json_t *config, const Trial *measured) {
    Trial trial = trial_make();
    trial.status = measured->status;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (!metric_table[metric].is_overhead)
            trial.metrics[metric] = measured->metrics[metric];
    trial.brief_ms = measured->brief_ms;
    trial.sustained_ms = measured->sustained_ms;
    trial.error = measured->error;
    trial.row_error = measured->row_error;
    trial.element_error = measured->element_error;
    trial.message = copy_if_set(measured->message);
    trial.same_as = settings_to_text(config);
    trial.own_shape_only = copy_if_set(measured->own_shape_only);
    trial.killed = measured->killed;
    for (const char *const *key = NAMES("tables", "previews", "preview_error"); *key; key++)
        json_object_set(trial.details, *key, json_object_get(measured->details, *key));
    return trial;
}

bool trial_is_slower(const Trial *before, const Trial *now, double tolerance) {
    return !(fmin(now->ms, now->ms_low) <= fmax(before->ms, before->ms_high) * (1 + tolerance));
}

void trial_free(Trial *trial) {
    free(trial->message);
    free(trial->program);
    free(trial->same_as);
    free(trial->own_shape_only);
    json_decref(trial->details);
    *trial = (Trial){0};
}

const char *timing_mode_name(TimingMode mode) {
    return timing_mode_names[mode.cold + 2 * mode.graph + 4 * mode.rotating];
}

bool timing_mode_parse(const char *name, TimingMode *mode, Error *error) {
    int index = names_find(timing_mode_names, name);
    if (index < 0)
        return fail_unknown(error, "timing mode", name, timing_mode_names);
    *mode = (TimingMode){.cold = index % 2, .graph = index / 2 % 2, .rotating = index / 4};
    return true;
}
