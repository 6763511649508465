// Taking up a stored campaign again: what may not differ, and what is inherited.
#pragma once

#include "core/campaign/campaign.h"

// Which of a campaign's settings the user gave. The rest come from the stored campaign, if any.
typedef struct {
    bool shapes, strategy, seed, timing, max_error, objective, max_slowdown;
} Given;

// Each of these adds to a list of changes, unless nothing differs.
void changes_note_json(Text *changes, const char *what, const json_t *before, const json_t *after);
void changes_note_campaign(Text *changes, const Campaign *stored, const Campaign *asked,
                           Given given);
// Fails with ERROR_INPUT, and names them, if there are any.
bool changes_refuse(const Text *changes, const char *name, Error *error);

// The campaign keeps all its stored shapes, after those that are given. If none are given, it gains
// those that are new in the spec.
void campaign_inherit(Campaign *asked, const Campaign *stored, Given given);
