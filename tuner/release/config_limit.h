// --max-configs: measures the finalists of each shape on all the others, and chooses a few.
#pragma once

#include "export/table/selection.h"
#include "tuner/client/client.h"
#include "tuner/release/table_options.h"

// Reads the campaigns again if it has added to them. Returns, by each device's name, {"configs",
// "loss", "worst_loss"}, and says the loss on stderr.
json_t *config_limit_apply(const TableOptions *options, Client *client, Results *campaigns,
                           size_t count, const Policy *policy, Error *error);
