#include "export/table/set_summary.h"

#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "export/table/key_winners.h"
#include "export/text/columns.h"

// What a key would take without tuning: with its incumbent, or else with the default.
static double ms_before(const Campaign *campaign, const KeyWinner *key) {
    if (campaign->package->spec->shortlist_count)
        return key->incumbent_ms;
    double sum = 0;
    for (size_t i = 0; i < key->count; i++) {
        const Row *row = target_default_row(key->targets[i], campaign->package->spec);
        sum += row ? campaign_calls(campaign, key->targets[i]->shape) * row->trial.ms : NAN;
    }
    return sum;
}

static void note_disagreements(const Campaign *campaign, const Target *target, json_t *list) {
    double budget = campaign_budget(campaign, target->shape);
    for (size_t i = 0; i < target->row_count; i++) {
        const Row *row = &target->rows[i];
        if (!row_is_listed_but_wrong(row, budget))
            continue;
        AUTO_FREE char *why = row_describe_wrong(row);
        json_array_append_new(list, json_pack("{sO sO sI so}", "shape", target->shape, "config",
                                              row->config, "trial", (json_int_t)row->id, "message",
                                              json_printable(why)));
    }
}

static void add_number(json_t *object, const char *key, double amount) {
    json_object_set_new(object, key, json_number_or_null(json_number_at(object, key) + amount));
}

static void add_count(json_t *object, const char *key, size_t count) {
    json_object_set_new(object, key,
                        json_integer(json_integer_at(object, key) + (json_int_t)count));
}

// A key without a winner adds to neither sum, and one without an earlier time gains nothing.
static void add_key(json_t *kernel, const Campaign *campaign, const KeyWinner *key) {
    json_t *shapes = json_array();
    double calls = 0, before = ms_before(campaign, key);
    for (size_t i = 0; i < key->count; i++) {
        const Target *target = key->targets[i];
        json_array_append(shapes, target->shape);
        calls += campaign_calls(campaign, target->shape);
        add_count(kernel, "trials", target->row_count);
        add_count(kernel, "untried", target_untried_count(target, campaign->package->spec));
        note_disagreements(campaign, target, json_object_get(kernel, "disagreeing"));
    }
    add_number(kernel, "calls", calls);
    add_number(kernel, "ms", key->config ? key->ms : 0);
    add_number(kernel, "before_ms", !key->config ? 0 : isnan(before) ? key->ms : before);
    add_count(kernel, "without_winner", !key->config);
    json_array_append_new(json_object_get(kernel, "keys"),
                          json_pack("{so sI so sO? sO? so so}", "shapes", shapes, "target",
                                    (json_int_t)key->targets[0]->id, "calls",
                                    json_number_or_null(calls), "config", key->config, "incumbent",
                                    key->incumbent_config, "ms", json_number_or_null(key->ms),
                                    "before_ms", json_number_or_null(before)));
}

static void add_campaign(json_t *by_device, const Results *results) {
    const Campaign *campaign = &results->campaign;
    KeyWinners keys = key_winners_find(results);
    for (size_t i = 0; i < keys.count; i++) {
        json_t *kernels =
            json_member_made(by_device, keys.items[i].targets[0]->device.name, json_object);
        if (!json_object_get(kernels, campaign->name))
            json_object_set_new(kernels, campaign->name,
                                json_pack("{ss ss sf sf sf si si si ss? s[] s[]}", "kernel",
                                          campaign->package->spec->name, "campaign", campaign->name,
                                          "calls", 0.0, "ms", 0.0, "before_ms", 0.0, "trials", 0,
                                          "untried", 0, "without_winner", 0, "not_compiled_ahead",
                                          results_not_compiled_ahead(results), "disagreeing",
                                          "keys"));
        add_key(json_object_get(kernels, campaign->name), campaign, &keys.items[i]);
    }
    key_winners_free(&keys);
}

static void note_gain(json_t *object) {
    json_object_set_new(
        object, "gain",
        json_number_or_null(json_number_at(object, "before_ms") / json_number_at(object, "ms")));
}

static json_t *describe_device(const char *name, json_t *by_campaign) {
    json_t *kernels = json_array(), *kernel;
    json_t *device =
        json_pack("{ss sf sf so}", "device", name, "ms", 0.0, "before_ms", 0.0, "kernels", kernels);
    const char *campaign;
    json_object_foreach (by_campaign, campaign, kernel) {
        double ms = json_number_at(kernel, "ms");
        size_t place = 0;
        while (place < json_array_size(kernels) &&
               json_number_at(json_array_get(kernels, place), "ms") >= ms)
            place++;
        json_array_insert(kernels, place, kernel);
        note_gain(kernel);
        add_number(device, "ms", ms);
        add_number(device, "before_ms", json_number_at(kernel, "before_ms"));
    }
    json_object_foreach (by_campaign, campaign, kernel)
        json_object_set_new(
            kernel, "share",
            json_number_or_null(json_number_at(kernel, "ms") / json_number_at(device, "ms")));
    note_gain(device);
    return device;
}

json_t *set_summary(const char *name, const Results *const *campaigns, size_t count) {
    json_auto_t *by_device = json_object();
    json_t *names = json_array(), *devices = json_array(), *kernels;
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(names, json_string(campaigns[i]->campaign.name));
        add_campaign(by_device, campaigns[i]);
    }
    const char *device;
    json_object_foreach (by_device, device, kernels)
        json_array_append_new(devices, describe_device(device, kernels));
    return json_pack("{ss so so}", "name", name, "campaigns", names, "devices", devices);
}

static void add_times(Columns *columns, const json_t *item) {
    double ms = json_number_at(item, "ms"), gain = json_number_at(item, "gain");
    columns_time_cell(columns, ms > 0 ? json_number_at(item, "before_ms") : NAN);
    columns_time_cell(columns, ms > 0 ? ms : NAN);
    columns_cell(columns, isfinite(gain) ? "%.2fx" : "-", gain);
}

static void write_device(const json_t *device, Text *text) {
    Columns columns = {0};
    text_printf(text, "%sTime in all calls on %s:\n", text->length ? "\n" : "",
                json_text_at(device, "device"));
    columns_heading(&columns,
                    NAMES("kernel", "before ms", "tuned ms", "gain", "share", "calls", "trials"));
    size_t index;
    json_t *kernel;
    json_array_foreach (json_object_get(device, "kernels"), index, kernel) {
        double share = json_number_at(kernel, "share");
        columns_start_row(&columns);
        columns_cell(&columns, "%s", json_text_at(kernel, "kernel"));
        add_times(&columns, kernel);
        columns_cell(&columns, share > 0 ? "%.1f%%" : "-", 100 * share);
        columns_cell(&columns, "%.0f", json_number_at(kernel, "calls"));
        columns_cell(&columns, "%lld", json_integer_at(kernel, "trials"));
    }
    columns_start_row(&columns);
    columns_cell(&columns, "(all)");
    add_times(&columns, device);
    columns_write(&columns, "lrrrrrr", text);
}

void set_summary_write_text(const json_t *summary, Text *text) {
    const json_t *devices = json_object_get(summary, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++)
        write_device(json_array_get(devices, i), text);
}

void write_late_compile(const char *kernel, const char *why, Text *text) {
    text_printf(text,
                "Warning: %s was not compiled ahead, so its runner compiled one configuration "
                "at a time: %.*s\n",
                kernel, (int)strcspn(why, "\n"), why);
}

void set_summary_write_warnings(const json_t *summary, Text *text) {
    const json_t *devices = json_object_get(summary, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        size_t index;
        json_t *kernel;
        json_array_foreach (json_object_get(json_array_get(devices, i), "kernels"), index, kernel) {
            size_t count = json_array_size(json_object_get(kernel, "disagreeing"));
            const char *late = json_text_at(kernel, "not_compiled_ahead");
            if (*late && !i)
                write_late_compile(json_text_at(kernel, "kernel"), late, text);
            if (count)
                text_printf(text,
                            "Warning: the shortlist of %s gave wrong results in %zu trial%s on %s; "
                            "`tiletune results` lists them.\n",
                            json_text_at(kernel, "kernel"), count, plural(count),
                            json_text_at(json_array_get(devices, i), "device"));
        }
    }
}
