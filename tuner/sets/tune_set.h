// `tune` of a folder of kernels or of a model.
#pragma once

#include "tuner/local/tuning.h"
#include "tuner/sets/set.h"

typedef struct {
    CampaignSettings settings; // for every kernel; they have no shapes
    TuneOptions options;
    int at_once;  // as for turns_take
    bool dry_run; // only check the shapes
} SetRequest;

// The budget's time counts from `began`. Neither a signal nor the failure of one campaign fails it.
bool tune_set(CampaignSet *set, const SetRequest *request, double began, Error *error);
