// `submit`: uploads a campaign's files, and queues it for the fleet.
#pragma once

#include "db/submissions.h"
#include "tuner/client/client.h"

// The campaign is from campaign_configure; its shapes may gain those of the baseline. Returns the
// stored campaign as the API describes it.
json_t *submit_to_fleet(Client *client, Submission *submission, Error *error);
