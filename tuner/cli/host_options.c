#include "tuner/cli/host_options.h"

enum { MOST_JOBS = 1024 };

bool read_host_options(const Arguments *arguments, SupervisorLimits *asked, Error *error) {
    int64_t jobs = 0, mebibytes = 0;
    if (!option_integer(arguments, "--jobs", 1, MOST_JOBS, &jobs, error) ||
        !option_integer(arguments, "--max-memory", 1, INT32_MAX, &mebibytes, error))
        return false;
    *asked = (SupervisorLimits){(int)jobs, .memory = (size_t)mebibytes << 20};
    return true;
}
