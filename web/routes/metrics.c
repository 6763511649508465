#include "web/routes/metrics.h"

#include <string.h>

#include "db/status.h"
#include "web/routes/routes.h"

void series_add(json_t *series, const char *const *labels, double amount) {
    AUTO_TEXT Text set = {0};
    for (; *labels; labels += 2) {
        text_separate(&set, ",");
        text_printf(&set, "%s=\"", labels[0]);
        for (const char *next = labels[1]; *next; next++) {
            text_add(&set, strchr("\\\"\n", *next) ? "\\" : "");
            text_append(&set, *next == '\n' ? "n" : next, 1);
        }
        text_add(&set, "\"");
    }
    const char *key = text_string(&set);
    json_object_set_new(series, key,
                        json_real(json_number_value(json_object_get(series, key)) + amount));
}

void series_write(Text *text, const char *name, const char *help, json_t *series) {
    const char *suffix = strrchr(name, '_'), *labels;
    text_printf(text, "# HELP tiletune_%s %s\n# TYPE tiletune_%s %s\n", name, help, name,
                suffix && string_equal(suffix, "_total") ? "counter" : "gauge");
    json_t *value;
    json_object_foreach (series, labels, value)
        text_printf(text, *labels ? "tiletune_%s{%s} %.15g\n" : "tiletune_%s%s %.15g\n", name,
                    labels, json_number_value(value));
}

static void write_totals(Text *text, const json_t *totals) {
    static const char *const metrics[][3] = {
        {"campaigns", "campaigns", "Stored campaigns."},
        {"trials", "stored_trials", "Search trials of the campaigns in each state."},
        {"failed", "stored_failures", "Those of the trials that failed."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        json_auto_t *series = json_object();
        size_t index;
        json_t *total;
        json_array_foreach (totals, index, total)
            series_add(series, NAMES("state", json_text_at(total, "state")),
                       json_number_at(total, metrics[i][0]));
        series_write(text, metrics[i][1], metrics[i][2], series);
    }
}

static void write_workers(Text *text, const json_t *coordinators) {
    json_auto_t *workers = json_object(), *alive = json_object();
    size_t i, j;
    json_t *coordinator, *worker;
    json_array_foreach (coordinators, i, coordinator)
        json_array_foreach (json_object_get(coordinator, "workers"), j, worker)
            series_add(workers,
                       NAMES("state", json_text_at(worker, "state"), "device",
                             json_text_at(json_object_get(worker, "device"), "name"), "flag",
                             json_text_at(worker, "flag")),
                       1);
    series_write(text, "workers", "Connected workers; one that only compiles has no device.",
                 workers);
    series_add(alive, NAMES(NULL), (double)json_array_size(coordinators));
    series_write(text, "coordinators", "Coordinators that are alive.", alive);
}

static void write_counters(Text *text, const json_t *coordinators) {
    json_auto_t *by_name = json_object();
    size_t index;
    const char *key;
    json_t *coordinator, *value;
    json_array_foreach (coordinators, index, coordinator) {
        json_object_foreach (json_object_get(coordinator, "counters"), key, value) {
            series_add(json_member_made(by_name, key, json_object),
                       NAMES("coordinator", json_text_at(coordinator, "name")),
                       json_number_value(value));
        }
    }
    json_object_foreach (by_name, key, value) {
        bool is_gauge = string_equal(key, "longest_turn_seconds");
        AUTO_FREE char *name = string_printf(is_gauge ? "%s" : "%s_total", key);
        series_write(text, name, "Since the coordinator started.", value);
    }
}

bool show_metrics(Call *call, Error *error) {
    json_auto_t *totals = status_totals(call->database, error);
    json_auto_t *coordinators = totals ? status_coordinators(call->database, error) : NULL;
    if (!coordinators)
        return false;
    call->response = (ApiResponse){200, .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    write_totals(&call->response.body, totals);
    write_workers(&call->response.body, coordinators);
    write_counters(&call->response.body, coordinators);
    return true;
}
