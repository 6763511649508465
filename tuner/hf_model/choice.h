// The fastest plan of each pass on each device, by the times that were measured.
#pragma once

#include "tuner/hf_model/workload.h"

// A list of {"device", "tokens", "passes", "ms", "default_ms", "settings", "steps": [{"operation",
// "calls", "kernel", "shape"}]}. `default_ms` is that of the first plan. A sum that lacks a shape's
// time is null. The list is empty until every kernel has results.
json_t *choose_plans(const Workload *workload);
// Of all the passes in that list.
double chosen_calls(const json_t *passes, const Part *part, const Target *target);
// For a set's `weigh_costs`: a shape that no pass would now call gets less of the search.
void discount_unchosen(const void *workload, json_t *costs);
