// The Open Autotuning Results Schema (T4), version 1.0.0. It has no place for a kernel, a shape, a
// device or an exact status, so those are extra keys, which `tiletune import` reads.
#include <string.h>

#include "core/formats/recording/recording.h"
#include "export/results.h"

static const char *const invalidities[STATUS_COUNT] = {
    [STATUS_OK] = "correct",           [STATUS_INACCURATE] = "correctness",
    [STATUS_WRONG] = "correctness",    [STATUS_COMPILE_ERROR] = "compile",
    [STATUS_LAUNCH_ERROR] = "runtime", [STATUS_CRASH] = "runtime",
    [STATUS_TIMEOUT] = "timeout"};

static void add_measurement(json_t *list, const char *name, double value, const char *unit) {
    if (isfinite(value))
        json_array_append_new(list,
                              json_pack("{ss sf ss}", "name", name, "value", value, "unit", unit));
}

static json_t *result_of(const Results *results, const Target *target, const Row *row) {
    const Trial *trial = &row->trial;
    json_t *samples = json_object_get(trial->details, "samples");
    json_t *runtimes = !status_is_sound(trial->status) ? json_array()
                       : samples                       ? json_incref(samples)
                                                       : json_pack("[f]", trial->ms);
    // The schema and the tools that write it disagree on the name of the compile time.
    json_auto_t *compile_ms = json_real(trial_metric(trial, METRIC_COMPILE_TIME)); // NULL for NaN
    json_t *times = json_pack("{so sO* sO*}", "runtimes", runtimes, "compilation_time", compile_ms,
                              "compilation", compile_ms);
    json_t *measurements = json_array();
    add_measurement(measurements, "time", trial->ms, "ms");
    add_measurement(measurements, "energy", trial_metric(trial, METRIC_ENERGY), "J");
    if (status_is_sound(trial->status))
        add_measurement(measurements, "power", json_number_at(trial->details, "watts"), "W");
    add_measurement(measurements, "error", trial_known_error(trial), "");
    if (trial->footprint_bytes)
        add_measurement(measurements, "footprint", (double)trial->footprint_bytes, "B");
    const char *name;
    json_t *metric;
    json_object_foreach (json_object_get(trial->details, "metrics"), name, metric)
        add_measurement(measurements, name, json_number_value(metric), "");
    json_t *result = json_pack(
        "{ss sO so ss si so s[s] sO ss so so}", "timestamp",
        json_text_at(trial->details, "measured_at"), "configuration", row->config, "times", times,
        "invalidity", invalidities[trial->status], "correctness", trial->status == STATUS_OK,
        "measurements", measurements, "objectives", metric_table[results->campaign.objective].name,
        "shape", target->shape, "device", target->device.name, "driver",
        json_printable(target->device.driver), "compiler", json_printable(target->device.compiler));
    json_object_update_new(result, json_pack("{ss ss ss so*}", "error_inputs",
                                             row_error_inputs(results, target, row), "origin",
                                             origin_names[device_origin(&target->device)], "status",
                                             status_names[trial->status], "message",
                                             status_is_sound(trial->status) || !trial->message
                                                 ? NULL
                                                 : json_printable(trial->message)));
    return result;
}

// NULL unless every target measured it, and it is the same for all.
static json_t *shared_default(const Results *results) {
    json_t *config = NULL;
    for (size_t i = 0; i < results->target_count; i++) {
        const Row *row = target_default_row(&results->targets[i], results->campaign.package->spec);
        if (!row || (config && !json_equal(config, row->config)))
            return NULL;
        config = row->config;
    }
    return config;
}

static json_t *metadata_of(const Results *results) {
    return json_pack("{ss ss so sO* ss*}", "timeunit", "milliseconds", "kernel_name",
                     results->campaign.package->spec->name, "max_error",
                     json_number_or_null(results->campaign.max_error), "default",
                     shared_default(results), "checked_against",
                     campaign_checked_against(&results->campaign));
}

// All of the document up to the bracket that opens its results.
static void write_head(RowOutput *output) {
    json_auto_t *document = json_pack("{ss so s[]}", "schema_version", "1.0.0", "metadata",
                                      metadata_of(output->results), "results");
    AUTO_TEXT Text whole = {0};
    text_add_json(&whole, document, 2);
    text_append(output->text, whole.bytes, (size_t)(strrchr(whole.bytes, ']') - whole.bytes));
}

static void write_row(RowOutput *output, const Target *target, const Row *row) {
    json_auto_t *result = result_of(output->results, target, row);
    text_add(output->text, output->row_count ? ",\n    " : "\n    ");
    text_add_json(output->text, result, 0);
}

static void write_tail(RowOutput *output) {
    text_add(output->text, output->row_count ? "\n  ]\n}\n" : "]\n}\n");
}

const ResultsFormat t4_results_format = {
    .by_row = &(const RowWriter){.is_ranked = false, write_head, write_row, write_tail},
    .suffix = "_T4.json",
    .media_type = "application/json",
};
