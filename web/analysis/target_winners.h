// The winner and the default of many targets at once, from a few rows of each.
#pragma once

#include "web/analysis/row_summary.h"

typedef struct {
    const json_t *campaign, *stored; // as overview_campaigns gives them
    const json_t *progress;          // what its coordinator last said of the target, or NULL
    double max_error;
    const json_t *default_config; // or NULL
    Winner winner;
} TargetWinner;

// A zeroed one is empty. It borrows the JSON that it is given.
typedef struct {
    TargetWinner *items;
    Results results; // has no campaign; its targets are the items', with only a few rows
} TargetWinners;

// `max_error` is NaN for the campaign's own.
void target_winners_add(TargetWinners *winners, const json_t *campaign, const json_t *target,
                        double max_error);
void target_winners_add_campaign(TargetWinners *winners, const json_t *campaign, double max_error);
// Gives each its rows and its winner.
bool target_winners_judge(TargetWinners *winners, Database *database, Error *error);
void target_winners_free(TargetWinners *winners);

// As overview_campaigns gives it. Fails with ERROR_INPUT if there is none of that name.
json_t *target_winners_find_campaign(Database *database, const char *name, Error *error);
const char *campaign_origin(const json_t *campaign);
