// Campaigns with chosen numbers, for devices that are not here. One is made at a time.
#pragma once

#include "core/campaign/campaign.h"
#include "tests/support/harness.h"

extern Results made;

// With an error budget of 0.1.
void made_start(const char *kernel, const char *name);
// Shapes and configurations are as on the command line. "" is the spec's first, or its default.
// An `arch` of 0 makes a CPU.
Target *made_target(const char *device, int arch, int sm_count, const char *shape);
// A finalist whose interval is 1% either way.
Row *made_row(Target *target, const char *config, double ms, double error);
// Puts the campaign in the database, and frees it.
void made_store(void);
