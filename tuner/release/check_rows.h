// `check --measure`: verifies and times a table's rows again, as their campaign did its finalists.
#pragma once

#include "core/campaign/job.h"
#include "export/table/selection.h"

enum { USUAL_TOLERANCE_PERCENT = 5 };

typedef struct {
    const json_t *input_paths; // the files that the campaigns had as --inputs; may be NULL
    double tolerance_percent;  // the slowdown that is allowed beyond the confidence intervals
    JobSettings timeouts;      // its other fields are not used
} MeasureOptions;

// One for each row: {"device", "shape", "config", "max_error", "verdict", "message", "tuned",
// "now"}. The verdict is "ok", "slower", "inaccurate", "failed", or "skipped" for another device's.
// Fails with ERROR_ENVIRONMENT if this machine has none of the table's devices.
json_t *check_rows(const MeasureOptions *options, const Selection *table, const Package *package,
                   Error *error);
