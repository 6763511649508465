// `submit` of a folder of kernels or of a model.
#pragma once

#include "db/submissions.h"
#include "tuner/client/client.h"
#include "tuner/sets/set.h"

// `common` has the options and the deadline of all the campaigns. Every one is checked and uploaded
// before any is queued. Names the set, and returns its stored campaigns as the API describes them.
json_t *submit_set(Client *client, CampaignSet *set, const CampaignSettings *settings,
                   const Submission *common, Error *error);
