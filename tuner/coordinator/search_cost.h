// The cost that the search is told for a trial. Under an objective other than time, a trial that is
// too slow to win is not measured, or must not attract the search. It counts as drawing the most
// power that any trial has drawn, which keeps such trials in the order of their times.
#pragma once

#include "core/campaign/campaign.h"

// What a target's trials have shown so far. A zeroed one has seen none.
typedef struct {
    double least_ms; // within the error budget
    double most_per_ms;
} CostScale;

void search_cost_learn(CostScale *scale, const Target *target, const Trial *trial,
                       double max_error);
bool search_cost_is_too_slow(const CostScale *scale, const Target *target, double ms);
double search_cost_of(const CostScale *scale, const Target *target, const Trial *trial);
