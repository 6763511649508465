#include "tuner/hf_model/report.h"

#include "core/base/files.h"
#include "export/formats.h"
#include "export/table/winner.h"
#include "export/text/columns.h"
#include "tuner/common/console.h"
#include "tuner/hf_model/choice.h"

void report_uncovered(const Workload *workload) {
    json_auto_t *by_reason = json_object();
    json_t *item;
    size_t index;
    json_array_foreach (workload->uncovered, index, item) {
        const char *reason = json_text_at(item, "reason");
        json_array_intern(json_member_made(by_reason, reason, json_array),
                          json_incref(json_object_get(item, "operation")));
    }
    const char *reason;
    json_object_foreach (by_reason, reason, item) {
        AUTO_TEXT Text operations = {0};
        text_add_strings(&operations, item, ", ");
        say("Not covered: %s (%s).", text_string(&operations), reason);
    }
}

json_t *report_to_json(const Workload *workload, json_t *passes, const char *name) {
    json_t *shapes = json_array(), *alternatives = json_array(), *best = json_array(), *item;
    size_t index;
    for (size_t i = 0; i < workload->part_count; i++) {
        const Part *part = &workload->parts[i];
        json_array_foreach (part->results.campaign.shapes, index, item) {
            json_t *shape = json_pack("{ss sO}", "kernel", part_kernel(part), "shape", item);
            json_object_update(shape, part_use(part, item));
            json_array_append_new(use_is_alternative(shape) ? alternatives : shapes, shape);
        }
        json_auto_t *winners = name ? winners_to_json(&part->results) : NULL;
        json_array_foreach (json_object_get(winners, "best"), index, item) {
            json_object_update_new(item,
                                   json_pack("{ss sO}", "kernel", part_kernel(part), "campaign",
                                             json_object_get(winners, "campaign")));
            json_object_update(item, part_use(part, json_object_get(item, "shape")));
            json_array_append(best, item);
        }
    }
    return json_pack("{ss? ss so so sO so sO}", "campaign", name, "architecture",
                     workload->architecture, "shapes", shapes, "alternatives", alternatives,
                     "uncovered", workload->uncovered, "best", best, "passes", passes);
}

// The milliseconds that the target takes in the whole workload, at its best. NaN if none is known.
static double part_cost(const json_t *passes, const Part *part, const Target *target) {
    const Campaign *campaign = &part->results.campaign;
    const Row *best = winner_in_campaign(campaign, target);
    return best ? best->trial.ms * chosen_calls(passes, part, target) : NAN;
}

static double total_cost(const Workload *workload, const json_t *passes, const Device *device) {
    double total = 0;
    for (size_t i = 0; i < workload->part_count; i++)
        for (size_t j = 0; j < workload->parts[i].results.target_count; j++)
            if (string_equal(workload->parts[i].results.targets[j].device.name, device->name))
                total += fmax(0, part_cost(passes, &workload->parts[i],
                                           &workload->parts[i].results.targets[j]));
    return total;
}

static void start_row(Columns *columns, const Part *part, const json_t *shape,
                      json_t *shared_keys) {
    const json_t *use = part_use(part, shape);
    AUTO_TEXT Text operations = {0};
    text_add_strings(&operations, json_object_get(use, "operations"), ", ");
    AUTO_FREE char *own_keys = shape_cell_text(shape, shared_keys);
    columns_start_row(columns);
    columns_cell(columns, "%s%s", text_string(&operations),
                 use_is_alternative(use) ? " (alternative)" : "");
    columns_cell(columns, "%s", *own_keys ? own_keys : "-");
    columns_cell(columns, "%lld", json_integer_at(use, "calls"));
}

static void add_outcome(Columns *columns, const Workload *workload, const json_t *passes,
                        const Part *part, const Target *target) {
    const Campaign *campaign = &part->results.campaign;
    const Row *best = winner_in_campaign(campaign, target);
    const Row *standard = target_default_row(target, campaign->package->spec);
    double ms = best ? best->trial.ms : NAN, gain = standard ? standard->trial.ms / ms : NAN;
    columns_time_cell(columns, ms);
    double cost = part_cost(passes, part, target) / total_cost(workload, passes, &target->device);
    columns_cell(columns, cost > 0 ? "%.1f%%" : "-", 100 * cost);
    columns_cell(columns, "%zu", target->row_count);
    columns_error_cell(columns, best ? best->trial.error : NAN);
    columns_cell(columns, isfinite(gain) ? "%.2fx" : "-", gain);
    columns_cell(columns, "%s", target->device.name);
}

static void write_part(const Workload *workload, const json_t *passes, const Part *part,
                       Text *text) {
    const Results *results = &part->results;
    json_auto_t *shared_keys = shared_shape_keys(results->campaign.shapes);
    AUTO_FREE char *shared = settings_to_text(shared_keys);
    text_printf(text, "%s%s%s%s:\n", text->length ? "\n" : "", part_kernel(part),
                *shared ? ", where every shape has " : "", shared);
    Columns columns = {0};
    columns_heading(&columns, results->target_count
                                  ? NAMES("operations", "shape", "calls", "ms", "cost", "trials",
                                          "error", "gain", "device")
                                  : NAMES("operations", "shape", "calls"));
    for (size_t i = 0; !results->target_count && i < json_array_size(part->uses); i++)
        start_row(&columns, part, json_array_get(results->campaign.shapes, i), shared_keys);
    for (size_t i = 0; i < results->target_count; i++) {
        start_row(&columns, part, results->targets[i].shape, shared_keys);
        add_outcome(&columns, workload, passes, part, &results->targets[i]);
    }
    columns_write(&columns, "llrrrrrrl", text);
}

static void write_passes(const json_t *passes, Text *text) {
    Columns columns = {0};
    text_add(text, "\nOne pass, as the sum of these kernels' times:\n");
    columns_heading(&columns,
                    NAMES("tokens", "default ms", "tuned ms", "gain", "device", "chosen"));
    for (size_t i = 0; i < json_array_size(passes); i++) {
        const json_t *pass = json_array_get(passes, i);
        double gain = json_number_at(pass, "default_ms") / json_number_at(pass, "ms");
        columns_start_row(&columns);
        columns_cell(&columns, "%lld", json_integer_at(pass, "tokens"));
        columns_time_cell(&columns, json_number_at(pass, "default_ms"));
        columns_time_cell(&columns, json_number_at(pass, "ms"));
        columns_cell(&columns, isfinite(gain) ? "%.2fx" : "-", gain);
        columns_cell(&columns, "%s", json_text_at(pass, "device"));
        AUTO_FREE char *settings = settings_to_text(json_object_get(pass, "settings"));
        columns_cell(&columns, "%s", *settings ? settings : "-");
    }
    columns_write(&columns, "rrrrll", text);
}

void report_write_text(const Workload *workload, const json_t *passes, Text *text) {
    for (size_t i = 0; i < workload->part_count; i++)
        write_part(workload, passes, &workload->parts[i], text);
    if (json_array_size(passes))
        write_passes(passes, text);
}

void report_write_whole_passes(const json_t *passes, Text *text) {
    Columns columns = {0};
    text_add(text, "\nOne whole pass through tiletune.patch, with random weights:\n");
    columns_heading(&columns, NAMES("tokens", "measured ms", "sum ms", "ratio", "device"));
    size_t index;
    json_t *pass;
    json_array_foreach (passes, index, pass) {
        double ms = json_number_at(pass, "measured_ms");
        if (isnan(ms))
            continue;
        columns_start_row(&columns);
        columns_cell(&columns, "%lld", json_integer_at(pass, "tokens"));
        columns_time_cell(&columns, ms);
        columns_time_cell(&columns, json_number_at(pass, "ms"));
        columns_cell(&columns, "%.2f", ms / json_number_at(pass, "ms"));
        columns_cell(&columns, "%s", json_text_at(pass, "device"));
    }
    columns_write(&columns, "rrrrl", text);
}
