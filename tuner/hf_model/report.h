// What `tune --model` prints: the model's shapes, and once they are measured, what each costs.
#pragma once

#include "tuner/hf_model/workload.h"

void report_uncovered(const Workload *workload); // on stderr
// As tables, or with --json as JSON. `name` is the campaign's, or NULL for a dry run.
bool report_print(const Arguments *arguments, const Workload *workload, const char *name,
                  Error *error);
