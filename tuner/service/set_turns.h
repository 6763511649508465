// How a fleet spends a set's time. Each of its campaigns has a first pass and goes back to the
// queue. Once all have, their searches run side by side, with time and workers in proportion to
// their costs. All of it follows from what is stored, so any coordinator can take over.
#pragma once

#include "tuner/coordinator/target_tuner.h"

// One campaign's part of its set.
typedef struct {
    double part;             // of the set's claim on workers
    double first_pass_spent; // if it is a search
    double seconds;          // more, for which it may hold workers; 0: it gets no search
    double *shares;          // of its shapes, or NULL. The caller frees them
} SetTurn;

// `members` is from fleet_list_set, and `seconds` is the whole set's. `workers` suit the campaign.

SetTurn set_first_turn(const json_t *members, double seconds, size_t workers);
// Whether every first pass that can still happen has ended.
bool set_is_ready_to_search(const json_t *members, int64_t size);
// The members must have their costs.
SetTurn set_search_turn(const json_t *members, const Campaign *campaign, double seconds,
                        size_t workers);
