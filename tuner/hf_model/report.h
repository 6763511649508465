// What `tune --model` prints: the model's shapes, and once they are measured, what each costs.
#pragma once

#include "tuner/hf_model/workload.h"

void report_uncovered(const Workload *workload); // on stderr
// `passes` are from choose_plans.
void report_write_text(const Workload *workload, const json_t *passes, Text *text);
void report_write_whole_passes(const json_t *passes, Text *text); // once they are measured
// `name` is the campaign's, or NULL for a dry run.
json_t *report_to_json(const Workload *workload, json_t *passes, const char *name);
