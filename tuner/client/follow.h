// --wait: following a fleet's campaign to its end.
#pragma once

#include "tuner/client/client.h"

// Starts from the campaign as the API last gave it, and shows its progress on stderr. Returns the
// campaign as the API gives it once it has ended.
json_t *follow_campaign(Client *client, json_t *campaign, Error *error);
