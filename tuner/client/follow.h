// --wait: following a fleet's campaign to its end.
#pragma once

#include "tuner/client/client.h"

// Starts from the campaign as the API last gave it, shows its progress on stderr, and prints its
// outcome. Fails with the campaign's exit status, unless that is 0.
bool follow_campaign(const Arguments *arguments, Client *client, json_t *campaign, Error *error);
