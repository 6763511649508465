// `tune`: runs a campaign on this machine.
#pragma once

#include "core/campaign/change.h"
#include "tuner/local/local_run.h"

typedef struct {
    SubmitOptions run;       // the same as a fleet's; the fields that only a fleet has are not used
    SupervisorLimits limits; // zero where the default is wanted
    const char *database;    // as in ClientOptions
} TuneOptions;

// Starts or resumes `results->campaign`, which campaign_configure has filled in, and adds its
// targets. A signal is not a failure: it sets `stop_signal`, and the results so far are given.
bool tune_kernel(const TuneOptions *options, Given given, Results *results, int *stop_signal,
                 Error *error);

// For tune_set too.

// A run with only its settings, limits and budget. The budget's time starts now.
LocalRun tuning_start(const TuneOptions *options);
// Completes the limits for the run's devices, and checks the campaign's shapes on each.
bool tuning_check_devices(const Campaign *campaign, LocalRun *run, Error *error);
