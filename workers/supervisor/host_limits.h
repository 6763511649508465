// What this machine, or the cgroup that holds this process, can spare.
#pragma once

#include <stddef.h>

typedef struct {
    int cores;
    size_t memory;
} HostLimits;

HostLimits host_limits(void);
// Lowers the limits to those of the cgroups that `membership` (as in /proc/self/cgroup) names under
// `mount`, and of their ancestors. Reads both versions of cgroups.
void host_limits_apply_cgroups(HostLimits *limits, const char *membership, const char *mount);
// How many compilers can run at once within the limits.
int host_compile_jobs(HostLimits limits);
