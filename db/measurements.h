// Appending measurements, and reading them back as results.
#pragma once

#include "core/campaign/campaign.h"
#include "db/database.h"

// Adds one to a batch, which is a JSON array. `round` is 0 except in a final round.
void measurements_add(json_t *batch, int64_t target, const json_t *config, Stage stage, int round,
                      const Trial *trial);
// Names the worker of those from `first` on, unless it is NULL.
void measurements_credit(json_t *batch, size_t first, const char *worker);
// Says when the last was measured, in seconds since 1970. NaN stands for the time of the commit.
void measurements_date(json_t *batch, double seconds);
// Commits the whole batch or none of it; one that is already stored is skipped. Fails if another
// coordinator has taken the campaign since `epoch`.
bool measurements_commit(Database *database, int64_t campaign, int64_t epoch, json_t *batch,
                         Error *error);

typedef struct {
    int64_t target;
    const char *worker, *reason;
    double seconds; // how far back; infinity: all
} SuspectRange;

// Moves a worker's times out of the results, and with a configuration's first time all its later
// ones. Gives [{"config", "stage", "failed"}] for what was moved.
json_t *measurements_set_aside(Database *database, int64_t campaign, int64_t epoch,
                               const SuspectRange *doubt, Error *error);
// The same for a target's failures that have the detail `killed`, whose cause may have been outside
// the configuration. Says whether any was a finalist's.
bool measurements_set_aside_killed(Database *database, int64_t campaign, int64_t epoch,
                                   int64_t target, bool *any_finalist, Error *error);

// Replaces the target's rows with what is stored, and gives the number of its last final round.
bool measurements_load_target(Database *database, Target *target, int *last_round, Error *error);
// The same, a few thousand rows at a time: `take` sees the target after each lot, and may forget
// its rows.
typedef void RowsHook(void *context, Target *target);
bool measurements_stream_target(Database *database, Target *target, int *last_round, RowsHook *take,
                                void *context, Error *error);
// Replaces them with only those that can win or tie under the budget, and the one of `config`.
bool measurements_load_leaders(Database *database, Target *target, double max_error,
                               const json_t *config, Error *error);
// Reads the targets of `results->campaign`, with their rows if asked.
bool measurements_load_targets(Database *database, Results *results, bool with_rows, Error *error);
