// A campaign as the API describes it, for people.
#pragma once

#include "export/text/columns.h"

const char *campaign_wait(const json_t *campaign); // what it waits for, or ""
bool campaign_has_ended(const json_t *campaign);
bool campaign_is_imported(const json_t *campaign);
const char *campaign_state_name(const json_t *campaign); // its state, or "imported"
// The state, and how far it has come: "running: 12 of 40 trials, 3 workers, 8s left". The caller
// frees it.
char *campaign_progress_line(const json_t *campaign);
// A row for each target.
void write_targets_text(const json_t *campaign, Text *text);
// A row for each released row that was timed again.
void write_drift_text(const json_t *campaign, Text *text);
