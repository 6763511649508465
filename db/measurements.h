// Appending measurements, and reading them back as results.
#pragma once

#include "core/campaign.h"
#include "db/database.h"

// Adds one to a batch, which is a JSON array. `round` is 0 except in a final round.
void measurements_add(json_t *batch, int64_t target, const json_t *config, Stage stage, int round,
                      const Trial *trial);
// Commits the whole batch or none of it; one that is already stored is skipped. Fails if another
// coordinator has taken the campaign since `epoch`.
bool measurements_commit(Database *database, int64_t campaign, int64_t epoch, json_t *batch,
                         Error *error);

// Replaces the target's rows with what is stored, and gives the number of its last final round.
bool measurements_load_target(Database *database, Target *target, int *last_round, Error *error);
// Reads the targets of `results->campaign`, with their rows if asked.
bool measurements_load_targets(Database *database, Results *results, bool with_rows, Error *error);
