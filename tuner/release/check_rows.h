// `check --measure`: verifies and times a table's rows again, as their campaign did its finalists.
#pragma once

#include "export/table/selection.h"
#include "tuner/cli/arguments.h"

// One for each row: {"device", "shape", "config", "max_error", "verdict", "message", "tuned",
// "now"}. The verdict is "ok", "slower", "inaccurate", "failed", or "skipped" for another device's.
// Fails with ERROR_ENVIRONMENT if this machine has none of the table's devices.
json_t *check_rows(const Arguments *arguments, const Selection *table, const Package *package,
                   Error *error);
