// Who won on a target. The summary of `tune`, the API and the dashboard all ask here, so they name
// the row that an export takes. core/campaign/ranking.h orders the rows.
#pragma once

#include "core/campaign/campaign.h"

// The rows point into a target's.
typedef struct {
    const Row *row;         // NULL if none meets the budget
    const Row *default_row; // NULL if the default was not measured
    bool is_provisional;    // the row has not been checked yet, so an export would not take it
} Winner;

// The best checked row within the budget, or else the fastest unchecked one. The target needs only
// the rows that could win. `default_config` may be NULL.
Winner winner_find(const Target *target, const json_t *default_config, double max_error);
// The default's time divided by the winner's. NaN if either is missing.
double winner_gain(const Winner *winner);
