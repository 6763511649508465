#include "export/table/diff.h"

#include "core/campaign/ranking.h"
#include "core/package/fingerprint.h"
#include "export/text/columns.h"

typedef struct {
    const Selection *old, *new;
    json_t *rows;
    json_int_t unchanged;
} Diff;

static json_t *side_to_json(const Row *row) {
    if (!row)
        return json_null();
    json_t *side = json_pack("{sO ss ss*}", "config", row->config, "error_inputs",
                             json_text_at(row->trial.details, "error_inputs"), "own_shape_only",
                             row_own_shape_only(row));
    json_object_update_new(side, trial_summary_to_json(&row->trial));
    return side;
}

static const char *name_change(const Row *old, const Row *new) {
    if (!old || !new)
        return old ? "removed" : "added";
    if (!json_equal(old->config, new->config))
        return "changed";
    if (!row_own_shape_only(old) != !row_own_shape_only(new))
        return row_own_shape_only(new) ? "restricted" : "unrestricted";
    return old->trial.ms == new->trial.ms && old->trial.error == new->trial.error ? NULL
                                                                                  : "retimed";
}

// `budget` is NaN for a row that wins under neither table's budgets.
static void compare_rows(Diff *diff, const Target *target, double budget, const Row *old,
                         const Row *new) {
    const char *change = name_change(old, new);
    diff->unchanged += !change;
    if (!change)
        return;
    bool both = old && new;
    json_array_append_new(
        diff->rows,
        json_pack("{ss sO so ss so so so sb}", "device", target->device.name, "shape",
                  target->shape, "max_error", json_number_or_null(budget), "change", change, "old",
                  side_to_json(old), "new", side_to_json(new), "speedup",
                  json_number_or_null(both ? old->trial.ms / new->trial.ms : NAN), "within_noise",
                  both && trials_tie(&old->trial, &new->trial) &&
                      trials_tie(&new->trial, &old->trial)));
}

static bool wins_somewhere(const Entry *entry, const Row *row, const json_t *budgets) {
    for (size_t i = 0; i < json_array_size(budgets); i++)
        if (entry_winner(entry, json_number_value(json_array_get(budgets, i))) == row)
            return true;
    return false;
}

static const Row *row_of(const Entry *entry, const json_t *config) {
    return entry ? target_find_row(&entry->target, config) : NULL;
}

// The budgets of both tables, on this shape.
static json_t *budgets_on(const Diff *diff, const Entry *old, const Entry *new) {
    json_t *budgets = json_array();
    for (int side = 0; side < 2; side++) {
        const Selection *table = side ? diff->new : diff->old;
        const Entry *entry = side ? new : old;
        const json_t *tiers = json_object_get(table->about, "max_errors");
        for (size_t i = 0; i < json_array_size(tiers); i++)
            if (entry || !json_object_get(table->about, "budget_by_shape"))
                budgets_add(budgets, entry ? entry_budget(table, entry, i)
                                           : json_number_value(json_array_get(tiers, i)));
    }
    return budgets;
}

static void compare_entries(Diff *diff, const Entry *old, const Entry *new) {
    json_auto_t *budgets = budgets_on(diff, old, new);
    const Target *target = new ? &new->target : &old->target;
    const Row *before[2] = {0};
    for (size_t i = 0; i < json_array_size(budgets); i++) {
        double budget = json_number_value(json_array_get(budgets, i));
        const Row *winners[] = {entry_winner(old, budget), entry_winner(new, budget)};
        if ((winners[0] || winners[1]) && (winners[0] != before[0] || winners[1] != before[1]))
            compare_rows(diff, target, budget, winners[0], winners[1]);
        memcpy(before, winners, sizeof before);
    }
    for (size_t i = 0; i < (new ? new->target.row_count : 0); i++) {
        const Row *row = &new->target.rows[i];
        if (!wins_somewhere(new, row, budgets))
            compare_rows(diff, target, NAN, row_of(old, row->config), row);
    }
    for (size_t i = 0; i < (old ? old->target.row_count : 0); i++) {
        const Row *row = &old->target.rows[i];
        if (!wins_somewhere(old, row, budgets) && !row_of(new, row->config))
            compare_rows(diff, target, NAN, row, NULL);
    }
}

static void note_setting(json_t *notes, const char *where, const char *what, const json_t *old,
                         const json_t *new) {
    AUTO_FREE char *before = json_to_line(json_object_get(old, what));
    AUTO_FREE char *after = json_to_line(json_object_get(new, what));
    if (!string_equal(before, after))
        json_array_intern(notes,
                          json_sprintf("%s%s was %s and is now %s", where, what, before, after));
}

// These too can move a time.
static void note_conditions(json_t *notes, const Entry *old, const Entry *new) {
    json_auto_t *before = device_model_to_json(&old->target.device);
    json_auto_t *after = device_model_to_json(&new->target.device);
    AUTO_FREE char *where = string_printf("on %s, ", new->target.device.name);
    for (const char *const *key = NAMES("compiler", "driver"); *key; key++)
        note_setting(notes, where, *key, before, after);
    for (const char *const *key = NAMES("timing", "seed", "inputs", "objective", "max_slowdown");
         *key; key++)
        note_setting(notes, where, *key, old->campaign, new->campaign);
}

json_t *diff_make(const Selection *old, const Selection *new) {
    json_t *notes = fingerprint_changes(json_object_get(old->about, "fingerprint"),
                                        json_object_get(new->about, "fingerprint"));
    for (const char *const *key = NAMES("max_errors", "aliases"); *key; key++)
        note_setting(notes, "", *key, old->about, new->about);
    Diff diff = {old, new, json_array(), 0};
    for (size_t i = 0; i < new->entry_count; i++) {
        const Entry *before = selection_find(old, &new->entries[i].target);
        compare_entries(&diff, before, &new->entries[i]);
        if (before)
            note_conditions(notes, before, &new->entries[i]);
    }
    for (size_t i = 0; i < old->entry_count; i++)
        if (!selection_find(new, &old->entries[i].target))
            compare_entries(&diff, &old->entries[i], NULL);
    return json_pack("{ss so so sI}", "kernel", json_text_at(new->about, "kernel"), "notes", notes,
                     "rows", diff.rows, "unchanged", diff.unchanged);
}

// Of two configurations, only what differs: "TILE=64->256".
static char *describe_configs(const json_t *old, const json_t *new) {
    if (!old || !new)
        return settings_to_text(old ? old : new);
    Text text = {0};
    const char *name;
    json_t *after;
    json_object_foreach ((json_t *)new, name, after) {
        const json_t *before = json_object_get(old, name);
        if (json_equal(before, after))
            continue;
        text_separate(&text, " ");
        text_printf(&text, "%s=", name);
        text_add_json_value(&text, before);
        text_add(&text, before ? "->" : "-->");
        text_add_json_value(&text, after);
    }
    return text_take(&text);
}

static void add_row(Columns *columns, const json_t *row) {
    const json_t *old = json_object_get(row, "old"), *new = json_object_get(row, "new");
    AUTO_FREE char *shape = settings_to_text(json_object_get(row, "shape"));
    AUTO_FREE char *configs =
        describe_configs(json_object_get(old, "config"), json_object_get(new, "config"));
    double speedup = json_number_at(row, "speedup");
    columns_start_row(columns);
    columns_cell(columns, "%s", json_text_at(row, "device"));
    columns_cell(columns, "%s", *shape ? shape : "-");
    columns_error_cell(columns, json_number_at(row, "max_error"));
    columns_cell(columns, "%s", json_text_at(row, "change"));
    columns_time_cell(columns, json_number_at(old, "ms"));
    columns_time_cell(columns, json_number_at(new, "ms"));
    columns_cell(columns, isnan(speedup) ? "-" : "%.3fx%s", speedup,
                 json_is_true(json_object_get(row, "within_noise")) ? " (noise)" : "");
    columns_error_cell(columns, json_number_at(old, "error"));
    columns_error_cell(columns, json_number_at(new, "error"));
    const char *before = json_text_at(old, "error_inputs"),
               *after = json_text_at(new, "error_inputs");
    if (*before && *after && !string_equal(before, after))
        columns_cell(columns, "%s->%s", before, after);
    else
        columns_cell(columns, "%s", *after ? after : before);
    columns_cell(columns, "%s", configs);
}

void diff_write_text(const json_t *diff, Text *text) {
    const json_t *rows = json_object_get(diff, "rows");
    size_t index;
    json_t *item;
    json_array_foreach (json_object_get(diff, "notes"), index, item) {
        AUTO_FREE char *note = string_printable(json_string_value(item), SIZE_MAX);
        text_printf(text, "Note: %s.\n", note);
    }
    Columns columns = {0};
    if (json_array_size(rows))
        columns_heading(&columns, NAMES("device", "shape", "budget", "change", "old ms", "new ms",
                                        "speed", "old error", "new error", "inputs", "config"));
    json_array_foreach (rows, index, item)
        add_row(&columns, item);
    columns_write(&columns, "llrlrrlrrll", text);
    text_printf(text, "Rows that differ: %zu; that are the same: %lld.\n", json_array_size(rows),
                json_integer_at(diff, "unchanged"));
}
