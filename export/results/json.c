#include <stdlib.h>

#include "core/campaign/ranking.h"
#include "core/formats/recording/recording.h"
#include "core/plan/accuracy.h"
#include "export/results.h"

json_t *row_to_json(const Package *package, const Target *target, const Row *row) {
    json_t *json = json_pack("{sI sO ss sO sb sb}", "id", (json_int_t)row->id, "shape",
                             target->shape, "device", target->device.name, "config", row->config,
                             "finalist", row->finalist, "frontier", row->frontier);
    json_object_update_new(json, trial_to_json(&row->trial));
    json_object_update_new(json, trial_energy_to_json(&row->trial));
    json_object_set_new(json, "driver", json_printable(target->device.driver));
    json_object_set_new(json, "compiler", json_printable(target->device.compiler));
    ErrorInputs inputs = error_inputs_of(package, row->config, target->shape, &target->device);
    json_object_set_new(json, "error_inputs", json_string(error_inputs_names[inputs]));
    if (row->trial.footprint_bytes)
        json_object_set_new(json, "footprint_bytes", json_integer(row->trial.footprint_bytes));
    Origin origin = device_origin(&target->device);
    json_object_set_new(json, "origin", json_string(origin_names[origin]));
    json_t *checked_against = json_object_get(row->trial.details, "checked_against");
    if (checked_against)
        json_object_set(json, "checked_against", checked_against);
    if (origin == ORIGIN_IMPORTED)
        json_object_set_new(json, "error", json_number_or_null(trial_known_error(&row->trial)));
    return json;
}

const char *row_error_inputs(const Results *results, const Target *target, const Row *row) {
    return error_inputs_names[error_inputs_of(results->campaign.package, row->config, target->shape,
                                              &target->device)];
}

json_t *results_to_json(const Results *results) {
    json_t *all = json_array();
    for (size_t i = 0; i < results->target_count; i++) {
        RowList rows = ranking_order(&results->targets[i], true);
        for (size_t j = 0; j < rows.count; j++)
            json_array_append_new(
                all, row_to_json(results->campaign.package, &results->targets[i], rows.items[j]));
        free(rows.items);
    }
    return all;
}

static void write_head(RowOutput *output) {
    text_add(output->text, "[");
}

static void write_row(RowOutput *output, const Target *target, const Row *row) {
    json_auto_t *json = row_to_json(output->results->campaign.package, target, row);
    text_add(output->text, output->row_count ? ",\n  " : "\n  ");
    text_add_json(output->text, json, 0);
}

static void write_tail(RowOutput *output) {
    text_add(output->text, output->row_count ? "\n]\n" : "]\n");
}

const ResultsFormat json_results_format = {
    .by_row = &(const RowWriter){.is_ranked = true, write_head, write_row, write_tail},
    .joins_kernels = true,
    .suffix = "_results.json",
    .media_type = "application/json",
};
