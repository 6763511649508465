// What `tune --model` prints: the model's shapes, and once they are measured, what each costs.
#pragma once

#include "tuner/hf_model/workload.h"

void report_uncovered(const Workload *workload); // on stderr
void report_write_text(const Workload *workload, Text *text);
// `name` is the campaign's, or NULL for a dry run.
json_t *report_to_json(const Workload *workload, const char *name);
