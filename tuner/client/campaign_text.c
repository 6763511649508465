#include "tuner/client/campaign_text.h"

#include "core/base/clock.h"
#include "core/formats/recording/recording.h"
#include "export/table/device_variants.h"

bool campaign_has_ended(const json_t *campaign) {
    return names_find(NAMES("done", "failed", "cancelled"), json_text_at(campaign, "state")) >= 0;
}

bool campaign_is_imported(const json_t *campaign) {
    return string_equal(json_text_at(campaign, "origin"), origin_names[ORIGIN_IMPORTED]);
}

const char *campaign_state_name(const json_t *campaign) {
    return json_text_at(campaign, campaign_is_imported(campaign) ? "origin" : "state");
}

const char *campaign_wait(const json_t *campaign) {
    bool is_active = names_find(NAMES("queued", "running"), json_text_at(campaign, "state")) >= 0;
    return is_active ? json_text_at(json_object_get(campaign, "progress"), "waiting_for") : "";
}

static void add_pace(Text *line, const json_t *progress) {
    json_int_t workers = json_integer_at(progress, "workers");
    text_printf(line, ", %lld worker%s", workers, plural(workers));
    if (json_number_at(progress, "rate") > 0)
        text_printf(line, ", %.1f/s", json_number_at(progress, "rate"));
    AUTO_FREE char *left = duration_text(json_number_at(progress, "seconds_left"));
    if (*json_text_at(progress, "waiting_for"))
        text_printf(line, "; waiting for %s", json_text_at(progress, "waiting_for"));
    else if (isfinite(json_number_at(progress, "seconds_left")))
        text_printf(line, ", %s left", left);
}

char *campaign_progress_line(const json_t *campaign) {
    const json_t *progress = json_object_get(campaign, "progress");
    const char *state = campaign_state_name(campaign);
    Text line = {0};
    text_printf(&line, "%s: %lld", state, json_integer_at(campaign, "trials"));
    if (json_integer_at(progress, "goal") && !campaign_has_ended(campaign))
        text_printf(&line, " of %lld", json_integer_at(progress, "goal"));
    text_printf(&line, " trials done, %lld failed", json_integer_at(campaign, "failed"));
    if (string_equal(state, "running"))
        add_pace(&line, progress);
    else if (string_equal(state, "queued"))
        text_printf(&line, "; waiting for %s", campaign_wait(campaign));
    else if (json_number_at(campaign, "remaining_gain") > 0)
        text_printf(&line, "; a longer search may gain about %.1f%%",
                    100 * json_number_at(campaign, "remaining_gain"));
    return text_take(&line);
}

static void add_settings_cell(Columns *columns, const json_t *settings) {
    AUTO_FREE char *text = json_is_object(settings) ? settings_to_text(settings) : NULL;
    columns_cell(columns, "%s", text && *text ? text : "-");
}

static json_t *label_devices(const json_t *campaign) {
    const json_t *targets = json_object_get(campaign, "targets");
    AUTO_FREE Target *all = allocate(json_array_size(targets), sizeof *all);
    for (size_t i = 0; i < json_array_size(targets); i++)
        all[i].device = device_from_json(json_object_get(json_array_get(targets, i), "device"));
    return device_labels(&(Results){.targets = all, .target_count = json_array_size(targets)});
}

static void add_target_cells(Columns *columns, const json_t *label, const json_t *target,
                             json_t *shared_keys) {
    columns_start_row(columns);
    columns_cell(columns, "%s", json_string_value(label));
    AUTO_FREE char *shape = shape_cell_text(json_object_get(target, "shape"), shared_keys);
    columns_cell(columns, "%s", *shape ? shape : "-");
}

void write_targets_text(const json_t *campaign, Text *text) {
    json_auto_t *shared_keys = shared_shape_keys(json_object_get(campaign, "shapes"));
    json_auto_t *labels = label_devices(campaign);
    Columns columns = {0};
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(campaign, "targets"), index, target) {
        const json_t *best = json_object_get(target, "best");
        if (index == 0)
            columns_heading(&columns, NAMES("device", "shape", "phase", "trials", "failed",
                                            "best ms", "config"));
        add_target_cells(&columns, json_array_get(labels, index), target, shared_keys);
        columns_cell(&columns, "%s",
                     *json_text_at(target, "phase") ? json_text_at(target, "phase") : "-");
        columns_cell(&columns, "%lld", json_integer_at(target, "trials"));
        columns_cell(&columns, "%lld", json_integer_at(target, "failed"));
        columns_time_cell(&columns, json_number_at(best, "ms"));
        add_settings_cell(&columns, json_object_get(best, "config"));
    }
    text_separate(text, columns.rows ? "\n" : "");
    AUTO_FREE char *shared = settings_to_text(shared_keys);
    if (columns.rows && *shared)
        text_printf(text, "Every shape has %s.\n", shared);
    columns_write(&columns, "lllrrrl", text);
}

static void add_drift_cells(Columns *columns, const json_t *drift) {
    double budget = json_number_at(drift, "max_error"), percent = json_number_at(drift, "percent");
    columns_cell(columns, isfinite(budget) ? "%g" : "-", budget);
    columns_time_cell(columns, json_number_at(drift, "released_ms"));
    columns_time_cell(columns, json_number_at(drift, "ms"));
    columns_cell(columns, isfinite(percent) ? "%+.1f%%" : "-", percent);
    columns_cell(columns, "%s", json_text_at(drift, "verdict"));
    add_settings_cell(columns, json_object_get(drift, "config"));
}

void write_drift_text(const json_t *campaign, Text *text) {
    json_auto_t *shared_keys = shared_shape_keys(json_object_get(campaign, "shapes"));
    json_auto_t *labels = label_devices(campaign);
    Columns columns = {0};
    size_t index, row;
    json_t *target, *drift;
    json_array_foreach (json_object_get(campaign, "targets"), index, target) {
        json_array_foreach (json_object_get(target, "drift"), row, drift) {
            if (!columns.rows)
                columns_heading(&columns, NAMES("device", "shape", "budget", "released ms", "ms",
                                                "drift", "verdict", "config"));
            add_target_cells(&columns, json_array_get(labels, index), target, shared_keys);
            add_drift_cells(&columns, drift);
        }
    }
    if (columns.rows)
        text_printf(text, "%sDrift since release \"%s\":\n", text->length ? "\n" : "",
                    json_text_at(json_object_get(campaign, "orders"), "baseline"));
    columns_write(&columns, "llrrrrll", text);
}
