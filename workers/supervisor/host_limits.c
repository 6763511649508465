#include "workers/supervisor/host_limits.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/files.h"

static const size_t MEMORY_PER_COMPILER = (size_t)512 << 20;

// The positive number that is the file's `position`-th word. Anything else ("max", -1, no file)
// means that there is no limit, and gives NaN, which fmin ignores.
static double read_limit(const char *folder, const char *name, int position) {
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_TEXT Text text = {0};
    Error ignored;
    double number = 0;
    char *next = file_read(path, "", &text, &ignored) ? text.bytes : NULL;
    for (int i = 0; next && i <= position; i++)
        number = strtod(next, &next);
    return number > 0 ? number : NAN;
}

static void apply_folder(HostLimits *limits, const char *folder) {
    double cores = fmin(read_limit(folder, "cpu.max", 0) / read_limit(folder, "cpu.max", 1),
                        read_limit(folder, "cpu.cfs_quota_us", 0) /
                            read_limit(folder, "cpu.cfs_period_us", 0));
    double memory =
        fmin(read_limit(folder, "memory.max", 0), read_limit(folder, "memory.limit_in_bytes", 0));
    limits->cores = (int)fmin(limits->cores, ceil(cores));
    limits->memory = (size_t)fmin((double)limits->memory, memory);
}

void host_limits_apply_cgroups(HostLimits *limits, const char *membership, const char *mount) {
    AUTO_FREE char *lines = string_copy(membership);
    for (char *rest = lines; rest;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        // What is left is the group's path. Each pass cuts its last part.
        for (char *end = line ? line + strlen(line) : NULL; end; end = strrchr(line, '/')) {
            *end = '\0';
            AUTO_FREE char *folder = string_printf("%s/%s%s", mount, controllers, line);
            apply_folder(limits, folder);
        }
    }
}

HostLimits host_limits(void) {
    HostLimits limits = {(int)sysconf(_SC_NPROCESSORS_ONLN),
                         (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize()};
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        limits.cores = CPU_COUNT(&allowed);
    AUTO_TEXT Text membership = {0};
    Error ignored;
    if (file_read("/proc/self/cgroup", "", &membership, &ignored))
        host_limits_apply_cgroups(&limits, text_string(&membership), "/sys/fs/cgroup");
    return limits;
}

int host_compile_jobs(HostLimits limits) {
    size_t by_memory = limits.memory / MEMORY_PER_COMPILER;
    return by_memory >= (size_t)limits.cores ? limits.cores : by_memory ? (int)by_memory : 1;
}
