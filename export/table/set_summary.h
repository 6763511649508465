// Where a program's time goes, and what tuning gained, over the campaigns of a set.
#pragma once

#include "core/campaign/campaign.h"

// docs/sets.md describes it. The campaigns have their rows.
json_t *set_summary(const char *name, const Results *const *campaigns, size_t count);
void set_summary_write_text(const json_t *summary, Text *text);
// `why` is from results_not_compiled_ahead.
void write_late_compile(const char *kernel, const char *why, Text *text);
// That, and a line for each kernel whose shortlist has wrong trials.
void set_summary_write_warnings(const json_t *summary, Text *text);
