// What a coordinator says of its campaigns and workers, for the API to show. web/openapi.json
// describes the workers.
#pragma once

#include "tuner/coordinator/coordinator.h"

uint64_t run_trials(const CampaignRun *run);
// Rates are in trials a second. This gives the next, from two counts `elapsed` seconds apart.
double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed);
json_t *report_progress(const CampaignRun *run, double rate); // as if it waited for nothing
// {"best", "drift", "uncovered"}.
json_t *report_ending(const CampaignRun *run, Error *error);
// Rates are over the `elapsed` seconds since the last call.
json_t *report_workers(Coordinator *coordinator, double elapsed);
