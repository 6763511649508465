// What a coordinator says of its campaigns and workers, for the API to show. web/openapi.json
// describes the workers.
#pragma once

#include "tuner/coordinator/coordinator.h"

// {"best", "drift", "uncovered"}.
json_t *report_ending(const CampaignRun *run, Error *error);
// Rates are over the `elapsed` seconds since the last call.
json_t *report_workers(Coordinator *coordinator, double elapsed);
