// How far a run has come, as the API shows it. `tune` and `serve` both store it.
#pragma once

#include "tuner/coordinator/run.h"

uint64_t run_trials(const CampaignRun *run);
// Rates are in trials a second. This gives the next, from two counts `elapsed` seconds apart.
double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed);
json_t *report_progress(const CampaignRun *run, double rate); // as if it waited for nothing
// JSON's null if the count is not known, or is too large for an integer.
json_t *count_or_null(uint64_t count, bool is_known);
