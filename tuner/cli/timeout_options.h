// The time limits of compiling and running, on every command that does either.
#pragma once

#include "core/campaign/job.h"
#include "tuner/cli/arguments.h"

// clang-format off
#define TIMEOUT_OPTIONS                                                                            \
    {"--timeout", "DURATION", .help = "bounds one trial's run (default 10s)"},                     \
    {"--compile-timeout", "DURATION", .help = "bounds one compile (default 2m)"},                  \
    {"--reference-timeout", "DURATION", .help = "bounds one run of the reference (default 10m)"}
// clang-format on

// Changes only the timeouts that are given.
bool read_timeouts(const Arguments *arguments, JobSettings *settings, Error *error);
