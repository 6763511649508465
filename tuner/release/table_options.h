// How `export` and `release` choose the rows of a tuned table.
#pragma once

#include "core/campaign/job.h"

// Owns `budgets`, and borrows the rest.
typedef struct {
    json_t *budgets;       // error budgets, from budgets_add; empty: the campaigns' own
    const json_t *aliases; // texts of the form "NAME=DEVICE"; may be NULL
    bool allow_replayed;
    int64_t max_configs;      // for each device; 0: no limit
    const char *traffic_path; // for max_configs: how often each shape is called; may be NULL
    bool no_measure;          // for max_configs: choose by what is stored
    JobSettings timeouts;     // its other fields are not used
} TableOptions;

static inline void table_options_free(TableOptions *options) {
    json_decref(options->budgets);
}
