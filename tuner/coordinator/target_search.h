// A target tuner's search: what to try next, and what the results teach.
#pragma once

#include "tuner/coordinator/target_state.h"

void target_search_observe(TargetTuner *tuner, json_t *config, const Trial *trial, bool is_checked);
bool target_search_is_shortlisted(const TargetTuner *tuner, const json_t *config);
bool target_search_start(TargetTuner *tuner, const Variant *variant, uint64_t compiled,
                         Error *error);
// Leaves `configs` alone if the search has nothing to offer just now.
bool target_search_propose(TargetTuner *tuner, json_t **configs, Error *error);
// Counts a job and its answer against the shape's part of the time.
void target_search_charge(TargetTuner *tuner, const Job *job, const TrialList *trials,
                          double seconds);
// Shows the target tuner the answer to a job of another target tuner of the campaign.
void target_search_overhear(TargetTuner *tuner, const TargetTuner *other, const Job *job,
                            const TrialList *trials);
// About how many milliseconds of the device type's time its search has taken, with the trials in
// flight.
double target_search_effort(const TargetTuner *tuner);
bool target_search_has_spent_its_trials(const TargetTuner *tuner);
// Brings the weight of its effort up to date.
void target_search_weigh(TargetTuner *tuner);
