// The one configuration for all the shapes that share a tuning key. Without a "tuning_key", each
// shape is a key of its own.
#pragma once

#include "core/campaign/campaign.h"

// It points into the results that it was found in.
typedef struct {
    const Target **targets; // of one device model and key
    size_t count;
    const json_t *config;           // NULL if no checked one passed on all the targets
    const json_t *incumbent_config; // the best such of the shortlist; may be NULL
    bool is_shortlisted;            // `config` is the incumbent
    bool is_complete;               // all the shortlist was tried, on all the key's shapes
    double ms, incumbent_ms;        // calls × time, summed over the targets; NaN if there is none
} KeyWinner;

typedef struct {
    KeyWinner *items;
    size_t count;
} KeyWinners;

// The incumbent wins unless another's sum is less by more than the noise.
KeyWinners key_winners_find(const Results *results);
void key_winners_free(KeyWinners *winners);
