// `rerun`: repeats one stored trial on this machine, from its sources and seed.
#pragma once

#include "core/campaign/job.h"

// It borrows all that it points to.
typedef struct {
    const Campaign *campaign;
    const Target *target;
    const Row *row;
    const char *sanitizer; // one of sanitizer_tools, for a second run under it; or NULL
    JobSettings timeouts;  // its other fields are not used
} RerunRequest;

typedef struct {
    Row row;           // with the new trial; it borrows the stored row's configuration
    json_t *sanitizer; // {"tool", "clean", "report"}, or NULL
} RerunResult;

// A trial that fails is a result, not a failure. Free the result whether or not this succeeds.
bool rerun_trial(const RerunRequest *request, RerunResult *result, Error *error);
void rerun_result_free(RerunResult *result);
