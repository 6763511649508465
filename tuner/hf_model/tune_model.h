// `tune --model`: one campaign for each kernel that a model calls, under one name and one budget.
#pragma once

#include "core/campaign/settings.h"
#include "tuner/hf_model/workload.h"
#include "tuner/local/tuning.h"

typedef struct {
    WorkloadOptions workload;
    CampaignSettings settings; // for every kernel; they have no shapes
    TuneOptions options;
} ModelRequest;

typedef struct {
    Workload workload; // with each kernel's results
    char *name;        // of the model's campaign; NULL after a dry run
    int stop_signal;   // that ended the tuning early, or 0
} ModelResults;

// Free the results whether or not this succeeds.
bool tune_model(const ModelRequest *request, ModelResults *results, Error *error);
void model_results_free(ModelResults *results);
