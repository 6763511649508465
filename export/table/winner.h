// Who won on a target. All that reports a winner asks here, and so names the row that an export
// takes. core/campaign/ranking.h orders the rows.
#pragma once

#include "core/campaign/campaign.h"

// Whether it passed the finalists' checks, which a recording does not have.
bool row_is_exportable(const Target *target, const Row *row);

// The rows point into a target's.
typedef struct {
    const Row *row;         // NULL if none meets the budget
    const Row *default_row; // NULL if the default was not measured
    bool is_provisional;    // the row has not been checked yet, so an export would not take it
    Metric objective;
    const Row *incumbent; // the best of the shortlist; NULL if none of it meets the budget
} Winner;

// The best checked row within the budget, or else the best unchecked one. The target needs only
// the rows that could win. `default_config` may be NULL.
Winner winner_find(const Target *target, const json_t *default_config, double max_error);
// The row that wins under the campaign's own budget, or NULL.
const Row *winner_in_campaign(const Campaign *campaign, const Target *target);
// The incumbent's cost, or else the default's, divided by the winner's. NaN if either is missing.
double winner_gain(const Winner *winner);
