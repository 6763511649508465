// Which devices and shapes a fleet's campaign must cover, and whether it has. The devices are those
// that its options or its baseline name, and every device type that has worked on it.
#pragma once

#include "tuner/coordinator/run.h"

// Whether nothing is left to wait for. A device type whose workers have been gone for `lost_after`
// is not waited for if the same device has joined with another driver. After 10 times as long, it
// is also not waited for if nobody asked for it and another type has finished.
bool coverage_is_complete(const CampaignRun *run, double lost_after);
// [{"shape", "device", "why"}]. `results` has the leaders of the run's targets.
json_t *coverage_list_gaps(const CampaignRun *run, const Results *results);
// What keeps the run from working, or NULL. The caller frees it.
char *coverage_describe_wait(const CampaignRun *run, double lost_after);
