// Tells the database how `tune` is doing, for the dashboard. A failure to do so stops nothing.
#pragma once

#include "tuner/coordinator/run.h"

// A zeroed one is ready.
typedef struct {
    double published_at, rate;
    uint64_t trials;
} LocalReport;

// It limits its own rate, so it may be called often.
void local_report_update(LocalReport *report, const CampaignRun *run);
void local_report_end(const CampaignRun *run, bool was_stopped);
