// The result of a job: a trial for each of its configurations, in their order.
#pragma once

#include "core/trial/trial.h"

// It owns its trials. A zeroed one is empty, which is the result of a job that was given back.
typedef struct {
    Trial **items; // NULL for a trial that another's fault cut short
    size_t count;
} TrialList;

TrialList trial_list_make(size_t count);                         // all cut short
void trial_list_set(TrialList *list, size_t index, Trial trial); // takes the trial
TrialList trial_list_of(Trial trial);                            // takes the trial
TrialList trial_list_take(TrialList *list);                      // leaves it empty
void trial_list_free(TrialList *list);
#define AUTO_TRIALS __attribute__((cleanup(trial_list_free)))

// NULL if it was cut short, or is past the end.
static inline Trial *trial_list_at(const TrialList *list, size_t index) {
    return index < list->count ? list->items[index] : NULL;
}
bool trial_list_has_trial(const TrialList *list);
bool trial_list_has_failure(const TrialList *list);

// An array, with null for a trial that was cut short. `timed` is as for trial_from_json.
json_t *trial_list_to_json(const TrialList *list);
TrialList trial_list_from_json(const json_t *json, bool timed);
