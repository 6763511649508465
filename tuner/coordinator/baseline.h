// A campaign against a release: each target first times the released rows again, and searches only
// if one is slower or fails, or if the target is new or the code has changed.
#pragma once

#include "core/campaign/submit_options.h"
#include "db/fleet.h"
#include "export/table/selection.h"
#include "tuner/coordinator/target_tuner.h"

typedef struct {
    Selection release;
    bool code_has_changed;
    double tolerance; // a fraction
} Baseline;

// Free it either way.
bool baseline_load(Baseline *baseline, Database *database, const Campaign *campaign,
                   const SubmitOptions *submit_options, Error *error);
void baseline_free(Baseline *baseline);

// The released configurations of a target, for target_tuner_open; NULL if there are none.
json_t *baseline_required(const Baseline *baseline, const Campaign *campaign, json_t *shape,
                          const Device *device);
// For a target tuner that was just opened: takes up the verdict of an earlier run, if there is one.
bool baseline_begin(TargetTuner *tuner, Database *database, Claim claim, Error *error);
// For a target tuner that has finished and is not yet judged. It may set the target tuner to work
// again.
bool baseline_judge(const Baseline *baseline, TargetTuner *tuner, Database *database, Claim claim,
                    Error *error);
