// --max-configs: measures the finalists of each shape on all the others, and picks a few.
#pragma once

#include "export/table/selection.h"
#include "tuner/client/client.h"

// Reads the campaigns again if it has added to them. Returns, by each device's name, {"configs",
// "loss", "worst_loss"}, and says the loss on stderr.
json_t *config_limit_apply(const Arguments *arguments, Client *client, Results *campaigns,
                           size_t count, const Policy *policy, size_t most, Error *error);
