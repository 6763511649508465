// What a coordinator says of its campaigns and workers, for the API to show. web/openapi.json
// describes the workers.
#pragma once

#include <stdatomic.h>

#include "tuner/coordinator/coordinator.h"

// {"best", "drift", "uncovered"}. It only reads the run, and fails once `is_cancelled` is set.
// Also gives the shape_costs, unless `costs` is NULL.
json_t *report_ending(const CampaignRun *run, Database *database, const atomic_bool *is_cancelled,
                      json_t **costs, Error *error);
// Rates are over the `elapsed` seconds since the last call.
json_t *report_workers(Coordinator *coordinator, double elapsed);
