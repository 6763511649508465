// How far a run has come, as the API shows it. `tune` and `serve` both store it.
#pragma once

#include "tuner/coordinator/run.h"

// Over all device types.
typedef struct {
    uint64_t measured, failed, goal;
    uint64_t measured_before; // by earlier runs
    size_t shapes, shapes_done;
    RemainingGains gains;
    bool has_goal, is_searching;
} RunTotals;

RunTotals run_totals(const CampaignRun *run);
uint64_t run_trials(const CampaignRun *run); // of this run alone
// Rates are in trials a second. This gives the next, from two counts `elapsed` seconds apart.
double smooth_rate(double rate, uint64_t before, uint64_t now, double elapsed);
// Its `targets` are those that are open.
json_t *report_progress(const CampaignRun *run, double rate); // as if it waited for nothing
// JSON's null if the count is not known, or is too large for an integer.
json_t *count_or_null(uint64_t count, bool is_known);
