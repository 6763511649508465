// Campaigns of the fleet and of `tune` alike, without their packages and measurements.
#pragma once

#include "db/database.h"

extern const char *const overview_states[];

// What is NULL or zero limits nothing.
typedef struct {
    const char *name, *kernel;
    const char *set;    // the name is this, a slash, and the kernel
    const char *search; // part of the name or of the kernel, in any case
    json_t *states;
    int64_t before, count; // by id
} CampaignFilter;

// Newest first: [{"id", "name", "kernel", "state", "local", "origin", "strategy", "seed",
// "timing", "objective", "max_slowdown", "max_error", "created_at", "updated_at", "ended_at",
// "priority", "message", "shape_count", "progress", "targets"}]. A target has "id", "key", "shape",
// "device", "trials", "failed", "default_config", and "is_settled" if it was not searched since its
// last final round.
json_t *overview_campaigns(Database *database, const CampaignFilter *filter, Error *error);
// {"kernels", "devices"}: the names of all that were tuned, sorted.
json_t *overview_names(Database *database, Error *error);
// {"campaigns": {name: stamp}, "workers": stamp, "releases": stamp}. A stamp changes with what it
// stands for.
json_t *overview_stamps(Database *database, Error *error);
// An object that changes whenever campaigns_find could give something else. Its "birth" changes
// only if the name has passed to another campaign. Fails with ERROR_INPUT if there is none of that
// name.
json_t *overview_version(Database *database, const char *name, Error *error);
