// Finds which finalists are at fault when their round fails. They share a process, so the one that
// was running may be another's victim, and a worker that dies names nobody. Rounds of subsets find
// two that run well together, and then add the others one at a time. Those rounds are not stored.
#pragma once

#include "core/trial/trial_list.h"

typedef struct Culprits Culprits;

// `trials` is the failed round's answer. A failure of one finalist accuses it, and a failure of all
// accuses nobody. Where the rounds cannot tell who is at fault, `favoured` is spared; it may be
// NULL.
Culprits *culprits_new(json_t *configs, const TrialList *trials, const json_t *favoured);
void culprits_free(Culprits *culprits); // accepts NULL

// The configurations of the next round, or NULL when the search is over.
json_t *culprits_next_round(const Culprits *culprits);
void culprits_take_round(Culprits *culprits, const TrialList *trials);

// When it is over: the first round's configurations, and for each its failed trial or none.
json_t *culprits_configs(const Culprits *culprits);
TrialList culprits_take_verdicts(Culprits *culprits);
