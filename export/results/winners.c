// The summary that ends a campaign, for people and for programs.
#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "core/plan/accuracy.h"
#include "export/results.h"
#include "export/table/device_variants.h"
#include "export/table/winner.h"
#include "export/text/columns.h"

typedef struct {
    const Row *row; // NULL if no configuration meets the budget
    double tflops, gb_per_s, gain;
    RowList ties;
    const Row *fastest;
    double max_error;
    const char *error_inputs;
} WinnerLine;

static WinnerLine describe_winner(const Results *results, const Target *target) {
    const Spec *spec = results->campaign.package->spec;
    double max_error = campaign_budget(&results->campaign, target->shape);
    json_auto_t *default_config = target_default_config(target, spec);
    Winner found = winner_find(target, default_config, max_error);
    WinnerLine winner = {found.row,
                         NAN,
                         NAN,
                         winner_gain(&found),
                         ranking_ties(target, max_error),
                         ranking_fastest(target, max_error, true),
                         .max_error = max_error};
    if (winner.row) {
        winner.tflops = target_tflops(target, spec, winner.row->trial.ms);
        winner.gb_per_s = target_gb_per_s(target, spec, winner.row->trial.ms);
        winner.error_inputs = error_inputs_names[error_inputs_of(
            results->campaign.package, winner.row->config, target->shape, &target->device)];
    }
    return winner;
}

static bool counts_bytes(const Results *results) {
    return results->campaign.package->spec->bytes.tree;
}

static void add_spread(Columns *columns, MetricValue metric) {
    double spread = fmax(metric.high - metric.value, metric.value - metric.low) / metric.value;
    columns_cell(columns, isfinite(spread) ? "%.1f%%" : "-", 100 * spread);
}

// The last two cells compare the winner with the fastest row.
static void add_energy(Columns *columns, const Trial *trial, const Trial *fastest) {
    double saved = 1 - trial_metric(trial, METRIC_ENERGY) / trial_metric(fastest, METRIC_ENERGY);
    columns_energy_cell(columns, trial);
    add_spread(columns, trial->metrics[METRIC_ENERGY]);
    columns_cell(columns, isfinite(saved) ? "%.1f%%" : "-", 100 * saved);
    columns_cell(columns, "%.1f%%", 100 * (trial->ms / fastest->ms - 1));
}

static char *add_heading(Columns *columns, const Results *results) {
    bool has_energy = results->campaign.objective == METRIC_ENERGY;
    return columns_aligned_heading(
        columns,
        NAMES("shape:l", "ms:r", "+/-:r", has_energy ? "mJ:r" : "", has_energy ? "+/-:r" : "",
              has_energy ? "saved:r" : "", has_energy ? "slower:r" : "", "TFLOP/s:r",
              counts_bytes(results) ? "GB/s:r" : "", "error:r", "inputs:l", "gain:r", "config:l"));
}

static void add_row(Columns *columns, const Results *results, const Target *target,
                    const WinnerLine *winner, json_t *shared_keys) {
    const Trial *trial = &winner->row->trial;
    AUTO_FREE char *shape = shape_cell_text(target->shape, shared_keys);
    AUTO_FREE char *config = config_for_cell(results, target, winner->row);
    columns_start_row(columns);
    columns_cell(columns, "%s", *shape ? shape : "-");
    columns_time_cell(columns, trial->ms);
    add_spread(columns, trial->metrics[METRIC_TIME]);
    if (target->objective == METRIC_ENERGY)
        add_energy(columns, trial, &winner->fastest->trial);
    columns_time_cell(columns, winner->tflops);
    if (counts_bytes(results))
        columns_time_cell(columns, winner->gb_per_s);
    columns_error_cell(columns, trial_known_error(trial));
    columns_cell(columns, "%s", winner->error_inputs);
    columns_cell(columns, isfinite(winner->gain) ? "%.2fx" : "-", winner->gain);
    if (!winner->row->finalist && !device_is_recorded(&target->device))
        columns_cell(columns, "%s (provisional)", config);
    else if (winner->ties.count)
        columns_cell(columns, "%s (tied with %zu more)", config, winner->ties.count);
    else
        columns_cell(columns, "%s", config);
}

// The caller frees it.
static char *describe_budget(const Campaign *campaign) {
    double first = campaign_budget(campaign, json_array_get(campaign->shapes, 0));
    for (size_t i = 1; i < json_array_size(campaign->shapes); i++)
        if (campaign_budget(campaign, json_array_get(campaign->shapes, i)) != first)
            return string_copy("by shape");
    return string_printf("%g", first);
}

void write_winners_text(const Results *results, Text *text) {
    Columns columns = {0};
    AUTO_FREE char *alignments = string_copy("");
    const Device *device = NULL;
    json_auto_t *shared_keys = shared_shape_keys(results->campaign.shapes);
    AUTO_FREE char *shared = settings_to_text(shared_keys);
    AUTO_FREE char *budget = describe_budget(&results->campaign);
    for (size_t i = 0; i < results->target_count; i++) {
        const Target *target = &results->targets[i];
        WinnerLine winner = describe_winner(results, target);
        if (winner.row && (!device || !device_same_model(device, &target->device))) {
            AUTO_FREE char *label = device_label(results, &target->device);
            columns_write(&columns, alignments, text);
            text_printf(text, "%sWinners on %s (%s timing, error budget %s", device ? "\n" : "",
                        label, campaign_timing_name(&results->campaign), budget);
            text_add_objective(text, &results->campaign);
            text_add(text, "):\n");
            if (*shared)
                text_printf(text, "Every shape has %s.\n", shared);
            device = &target->device;
            free(alignments);
            alignments = add_heading(&columns, results);
        }
        if (winner.row)
            add_row(&columns, results, target, &winner, shared_keys);
        free(winner.ties.items);
    }
    columns_write(&columns, alignments, text);
    write_reference_note(results, text);
}

static json_t *describe_fastest(const Row *row) {
    json_t *json = trial_summary_to_json(&row->trial);
    json_object_set(json, "config", row->config);
    return json;
}

json_t *winners_to_json(const Results *results) {
    json_t *best = json_array();
    for (size_t i = 0; i < results->target_count; i++) {
        WinnerLine winner = describe_winner(results, &results->targets[i]);
        if (winner.row) {
            json_t *ties = json_array(),
                   *json = row_to_json(results->campaign.package, &results->targets[i], winner.row);
            for (size_t j = 0; j < winner.ties.count; j++)
                json_array_append(ties, winner.ties.items[j]->config);
            json_object_del(json, "details");
            json_object_update_new(json, json_pack("{so so so so so}", "max_error",
                                                   json_number_or_null(winner.max_error), "tflops",
                                                   json_number_or_null(winner.tflops), "gb_per_s",
                                                   json_number_or_null(winner.gb_per_s), "gain",
                                                   json_number_or_null(winner.gain), "ties", ties));
            if (results->campaign.objective != METRIC_TIME)
                json_object_set_new(json, "fastest", describe_fastest(winner.fastest));
            json_array_append_new(best, json);
        }
        free(winner.ties.items);
    }
    const Campaign *campaign = &results->campaign;
    json_t *summary =
        json_pack("{ss ss ss so so}", "campaign", campaign->name, "kernel",
                  campaign->package->spec->name, "timing", campaign_timing_name(campaign),
                  "max_error", json_number_or_null(campaign->max_error), "best", best);
    return objective_add_to_json(summary, campaign->objective, campaign->max_slowdown);
}

void write_winners_json(const Results *results, Text *text) {
    json_auto_t *summary = winners_to_json(results);
    text_add_json(text, summary, 2);
    text_add(text, "\n");
}
