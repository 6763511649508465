// What a coordinator says of its campaigns and workers, for the API to show. web/openapi.json
// describes the members.
#pragma once

#include "tuner/coordinator/coordinator.h"

uint64_t run_trials(const CampaignRun *run);
// `rate` is in trials a second.
json_t *report_progress(const CampaignRun *run, double rate, double lost_after);
// {"best", "drift", "uncovered"}.
json_t *report_ending(const CampaignRun *run, Error *error);
// Rates are over the `elapsed` seconds since the last call.
json_t *report_workers(Coordinator *coordinator, double elapsed);
