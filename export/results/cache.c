// A Kernel Tuner cache, with the keys that docs/replay.md adds to it.
#include <stdlib.h>

#include "core/formats/recording/entry.h"
#include "core/formats/recording/recording.h"
#include "core/plan/accuracy.h"
#include "core/plan/main_launch.h"
#include "export/results.h"

// Its values as Python prints them, with commas between. Values that hold commas can make two keys
// equal, so the later one gets a number.
static char *entry_key(const Spec *spec, const json_t *config, const json_t *entries) {
    Text key = {0};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const json_t *value = json_object_get(config, spec->parameters[i].name);
        text_add(&key, i ? "," : "");
        if (json_is_string(value))
            text_add(&key, json_string_value(value));
        else if (json_is_boolean(value))
            text_add(&key, json_is_true(value) ? "True" : "False");
        else
            text_add_json(&key, value, 0);
    }
    while (json_object_get(entries, text_string(&key)))
        text_printf(&key, " (%zu)", json_object_size(entries));
    return text_take(&key);
}

// A recording's times must all be of one kind, so this takes the search's. Under a power cap, a
// final round's times differ from those by more than close rivals do.
static Record record_of(const Space *space, const Row *row) {
    const Trial *trial = &row->trial;
    double ms = row->search_ms > 0 ? row->search_ms : trial->ms;
    bool sound = status_is_sound(trial->status);
    LaunchFacts launch = main_launch_facts(space, space_point(space->spec, row->config)),
                reported = launch_facts_from_json(trial->details);
    launch.registers = reported.registers;
    launch.spill_bytes = reported.spill_bytes;
    return (Record){trial->status,
                    sound ? NULL : recording_failure_name(trial->status),
                    sound ? ms : NAN,
                    trial_known_error(trial),
                    trial_metric(trial, METRIC_COMPILE_TIME),
                    launch};
}

// Under a time limit Kernel Tuner needs these of every entry, a failure too.
static json_t *costs_of(const Row *row, const Record *record) {
    double busy_ms = trial_metric(&row->trial, METRIC_BUSY_TIME), sampled_ms = 0;
    const json_t *samples = json_object_get(row->trial.details, "samples");
    for (size_t i = 0; i < json_array_size(samples); i++)
        sampled_ms += json_number_value(json_array_get(samples, i));
    return json_pack("{sf sf sf sf sf}", "compile_time", 0.0, "verification_time", 0.0,
                     "benchmark_time", fmax(fmax(busy_ms, sampled_ms), record->ms), "strategy_time",
                     0.0, "framework_time", 0.0);
}

static json_t *entry_of(const Package *package, const Target *target, const Row *row) {
    Space space = space_make(package->spec, target->shape, &target->device);
    Record record = record_of(&space, row);
    json_t *entry = recording_entry(row->config, &record);
    json_auto_t *more = costs_of(row, &record);
    ErrorInputs inputs = error_inputs_of(package, row->config, target->shape, &target->device);
    if (!record.failure)
        json_object_set_new(more, "error_inputs", json_string(error_inputs_names[inputs]));
    // Kernel Tuner knows no error budget, and would let the row win.
    if (record.status == STATUS_INACCURATE) {
        json_object_set_new(more, "__error__", json_string("ErrorConfig"));
        recording_entry_set(entry, "status", json_string(status_names[record.status]));
    }
    json_object_update_missing(entry, more);
    return entry;
}

// Kernel Tuner refuses a cache whose problem size is not the caller's, and a caller can give only
// one to three integers.
static bool is_problem_size(const json_t *sizes) {
    for (size_t i = 0; i < json_array_size(sizes); i++)
        if (!json_is_integer(json_array_get(sizes, i)))
            return false;
    return json_array_size(sizes) >= 1 && json_array_size(sizes) <= 3;
}

static bool check_results(const Results *results, Error *error) {
    if (results->target_count != 1)
        return fail(
            error, ERROR_INPUT,
            "a cache holds one shape on one device, not %zu; choose with --shape and --device",
            results->target_count);
    if (!results->campaign.package->spec->parameter_count)
        return fail(error, ERROR_INPUT, "a cache needs a parameter, and the kernel has none");
    return results->targets->row_count ||
           fail(error, ERROR_INPUT, "a cache needs a result, and there is none to write");
}

static void write_results(const Results *results, Text *text) {
    const Package *package = results->campaign.package;
    const Target *target = results->targets;
    json_t *entries = json_object();
    for (size_t i = 0; i < target->row_count; i++) {
        AUTO_FREE char *key = entry_key(package->spec, target->rows[i].config, entries);
        json_object_set_new(entries, key, entry_of(package, target, &target->rows[i]));
    }
    const Row *standard = target_default_row(target, package->spec);
    json_auto_t *document = recording_document(package->spec, target->device.name, target->shape,
                                               standard ? standard->config : NULL, entries);
    if (!is_problem_size(json_object_get(document, "problem_size")))
        json_object_del(document, "problem_size");
    text_add_json(text, document, 2);
    text_add(text, "\n");
}

const ResultsFormat cache_results_format = {
    .write = write_results,
    .check = check_results,
};
