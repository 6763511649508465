// `submit`: uploads a campaign's files, and queues it for the fleet.
#pragma once

#include "db/submissions.h"
#include "tuner/client/client.h"

// Checks and uploads, and returns the request that queues it. The campaign is from
// campaign_configure; its shapes may gain those of the baseline.
json_t *submit_prepare(Client *client, Submission *submission, Error *error);
// Returns the stored campaign as the API describes it.
json_t *submit_send(Client *client, const json_t *request, Error *error);
