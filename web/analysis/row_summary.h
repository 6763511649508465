// The few rows that a view names, as db/trials.h gives them.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"
#include "export/table/winner.h"

// Makes a sound row `ok` or `inaccurate`.
static inline void row_apply_budget(Row *row, double max_error) {
    if (status_is_sound(row->trial.status))
        row->trial.status = row->trial.error > max_error ? STATUS_INACCURATE : STATUS_OK;
}

// Adds the rows with these ids to the target, in that order. Takes the reference.
bool row_summaries_load(Database *database, json_t *ids, double max_error, Target *target,
                        Error *error);
// Gives null for no row. Here and below, `package` may be NULL for a recording.
json_t *row_summary_to_json(const Row *row, const Target *target, const Package *package);
// What the spec says of a configuration: {"error_inputs", "approximate", "inactive"}. The last
// names the conditional parameters that have no effect.
json_t *config_facts(const json_t *config, const Target *target, const Package *package);

// {"winner", "provisional", "gain", "tflops", "gb_per_s"}.
json_t *winner_to_json(const Winner *winner, const Target *target, const Package *package);
// The last two of those, for any time.
json_t *rates_to_json(const Target *target, const Spec *spec, double ms);

// Of the numbers that are not NaN. A zeroed one has none, and gives NaN.
typedef struct {
    double log_sum, count;
} GeometricMean;

void mean_add(GeometricMean *mean, double number);
json_t *mean_to_json(GeometricMean mean);
