// The Open Autotuning Results Schema (T4), version 1.0.0. It has no place for a shape or a device,
// so each result carries them as extra members.
#include "export/formats.h"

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

static json_t *result_of(const Target *target, const Row *row) {
    const Trial *trial = &row->trial;
    json_t *samples = json_object_get(trial->details, "samples");
    json_t *runtimes = !status_is_sound(trial->status) ? json_array()
                       : samples                       ? json_incref(samples)
                                                       : json_pack("[f]", trial->ms);
    // The schema and the tools that write it disagree on the name of the compile time.
    json_t *compile_ms = json_object_get(trial->details, "compile_ms");
    json_t *times = json_pack("{so sO* sO*}", "runtimes", runtimes, "compilation_time", compile_ms,
                              "compilation", compile_ms);
    json_t *measurements = json_array();
    add_measurement(measurements, "time", trial->ms, "ms");
    add_measurement(measurements, "error", trial->error, "");
    return json_pack("{ss sO so ss si so s[s] sO ss so so}", "timestamp",
                     json_text_at(trial->details, "measured_at"), "configuration", row->config,
                     "times", times, "invalidity", invalidities[trial->status], "correctness",
                     trial->status == STATUS_OK, "measurements", measurements, "objectives", "time",
                     "shape", target->shape, "device", target->device.name, "driver",
                     json_printable(target->device.driver), "compiler",
                     json_printable(target->device.compiler));
}

void write_results_t4(const Results *results, Text *text) {
    json_t *list = json_array();
    for (size_t i = 0; i < results->target_count; i++)
        for (size_t j = 0; j < results->targets[i].row_count; j++)
            json_array_append_new(list,
                                  result_of(&results->targets[i], &results->targets[i].rows[j]));
    json_auto_t *document = json_pack("{ss s{ss} so}", "schema_version", "1.0.0", "metadata",
                                      "timeunit", "milliseconds", "results", list);
    text_add_json(text, document, 2);
    text_add(text, "\n");
}
