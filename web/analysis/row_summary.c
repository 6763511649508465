#include "web/analysis/row_summary.h"

#include "core/plan/accuracy.h"
#include "core/space/space.h"
#include "db/trials.h"

bool row_summaries_load(Database *database, json_t *ids, double max_error, Target *target,
                        Error *error) {
    json_auto_t *stored = trials_by_id(database, ids, error);
    for (size_t i = 0; i < json_array_size(stored); i++) {
        Row *row = APPEND(target->rows, target->row_count);
        *row = row_from_json(json_array_get(stored, i));
        row_apply_budget(row, max_error);
    }
    return stored;
}

// Details are whatever a worker sent.
static json_t *count_in(const Trial *trial, const char *key) {
    json_t *count = json_object_get(trial->details, key);
    return json_is_integer(count) ? count : NULL;
}

static json_t *inactive_names(const json_t *config, const Target *target, const Spec *spec) {
    json_t *names = json_array();
    Space space = space_make(spec, target->shape, &target->device);
    json_auto_t *active = space_active_settings(&space, config);
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (!json_object_get(active, spec->parameters[i].name))
            json_array_append_new(names, json_string(spec->parameters[i].name));
    return names;
}

json_t *config_facts(const json_t *config, const Target *target, const Package *package) {
    const Device *device = &target->device;
    ErrorInputs inputs =
        package ? error_inputs_of(package, config, target->shape, device) : INPUTS_UNKNOWN;
    return json_pack("{ss sb so}", "error_inputs", error_inputs_names[inputs], "approximate",
                     package && config_is_approximate(package->spec, config, target->shape, device),
                     "inactive",
                     package ? inactive_names(config, target, package->spec) : json_array());
}

json_t *row_summary_to_json(const Row *row, const Target *target, const Package *package) {
    if (!row)
        return json_null();
    const Trial *trial = &row->trial;
    AUTO_FREE char *headline = trial_headline(trial);
    json_t *json = json_pack(
        "{sI sO ss ss sb sO? sO? sO? so sO}", "id", (json_int_t)row->id, "config", row->config,
        "status", status_names[trial->status], "stage", stage_names[row->stage], "finalist",
        row->finalist, "registers", count_in(trial, "registers"), "spill_bytes",
        count_in(trial, "spill_bytes"), "worker", json_object_get(trial->details, "worker"),
        "headline", json_printable(headline), "measured_at",
        json_object_get(trial->details, "measured_at"));
    json_object_update_new(json, config_facts(row->config, target, package));
    json_object_update_new(json, trial_summary_to_json(trial));
    if (trial->footprint_bytes)
        json_object_set_new(json, "footprint_bytes", json_integer(trial->footprint_bytes));
    return json;
}

json_t *rates_to_json(const Target *target, const Spec *spec, double ms) {
    return json_pack("{so so}", "tflops", json_number_or_null(target_tflops(target, spec, ms)),
                     "gb_per_s", json_number_or_null(target_gb_per_s(target, spec, ms)));
}

json_t *winner_to_json(const Winner *winner, const Target *target, const Package *package) {
    json_t *json = json_pack(
        "{so sb so}", "winner", row_summary_to_json(winner->row, target, package), "provisional",
        winner->is_provisional, "gain", json_number_or_null(winner_gain(winner)));
    json_object_update_new(
        json, rates_to_json(target, package->spec, winner->row ? winner->row->trial.ms : NAN));
    return json;
}

void mean_add(GeometricMean *mean, double number) {
    if (isnan(number))
        return;
    mean->log_sum += log(number);
    mean->count++;
}

json_t *mean_to_json(GeometricMean mean) {
    return mean.count > 0 ? json_number_or_null(exp(mean.log_sum / mean.count)) : json_null();
}
