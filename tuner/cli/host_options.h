// What `tune` and `worker` may take of this machine.
#pragma once

#include "tuner/cli/arguments.h"
#include "workers/supervisor/supervisor.h"

// clang-format off
#define HOST_OPTIONS                                                                               \
    {"--jobs", "N", .help = "compilers at once (default: what cores and memory allow)"},           \
    {"--max-memory", "MIB", .help = "host memory for one compiler or kernel (default: 3/4 of all)"}
// clang-format on

// Leaves zero in the limits that were not given, for supervisor_limits to complete.
bool read_host_options(const Arguments *arguments, SupervisorLimits *asked, Error *error);
