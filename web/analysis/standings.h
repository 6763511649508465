// The winner and the default of many targets at once, from a few rows of each.
#pragma once

#include "web/analysis/briefs.h"

typedef struct {
    const json_t *campaign, *stored; // as overview_campaigns gives them
    const json_t *progress;          // what its coordinator last said of the target, or NULL
    double max_error;
    json_t *standard; // the default configuration, or NULL
    Verdict verdict;
} Standing;

// A zeroed one is empty. It borrows the JSON that it is given.
typedef struct {
    Standing *items;
    Results results; // has no campaign; its targets are the items', with only a few rows
} Standings;

// `max_error` is NaN for the campaign's own.
void standings_add(Standings *standings, const json_t *campaign, const json_t *target,
                   double max_error);
void standings_add_campaign(Standings *standings, const json_t *campaign, double max_error);
// Gives each its rows and its verdict.
bool standings_judge(Standings *standings, Database *database, Error *error);
void standings_free(Standings *standings);

// As overview_campaigns gives it. Fails with ERROR_INPUT if there is none of that name.
json_t *standings_find_campaign(Database *database, const char *name, Error *error);
const char *campaign_origin(const json_t *campaign);
