// The winners of a campaign or of a release, in one form, for comparing.
#pragma once

#include "export/table/selection.h"
#include "web/analysis/campaign_cache.h"
#include "web/analysis/target_winners.h"

typedef struct {
    const Target *target;
    char *device; // its label
    const Row *winner;
    bool is_provisional;
    double max_error;
    json_t *facts; // config_facts of the winner
    json_t *conditions;
    const json_t *inputs; // tensor's name → digest, or JSON's null
} Contender;

// A zeroed one is empty. It owns all that it points to.
typedef struct {
    json_t *about; // {"kind", "name", "kernel", "origin", "max_error", "devices"}
    json_t *fingerprint;
    Contender *contenders; // one for each target that has a winner
    size_t count;

    json_t *budgets;  // each shape, as a canonical line → its own budget
    Package *package; // NULL for a recording
    json_t *campaign, *inputs;
    TargetWinners target_winners;
    Selection release;
} ComparisonInput;

// These set `about`, with its own budget, and `fingerprint`. Free the input either way.
bool comparison_input_of_campaign(ComparisonInput *input, CampaignCache *campaign_cache,
                                  Database *database, const char *name, Error *error);
bool comparison_input_of_release(ComparisonInput *input, Database *database, const char *name,
                                 const char *kernel, Error *error);
// Finds the contenders and the devices of both, under one budget for each shape. That is `asked`,
// or if that is NaN the tighter of their own. Otherwise the one with the looser budget would win by
// its error alone.
bool comparison_inputs_judge(ComparisonInput inputs[2], Database *database, double asked,
                             Error *error);
void comparison_input_free(ComparisonInput *input);
