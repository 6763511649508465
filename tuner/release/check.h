// `check`: finds out whether an exported file is stale.
#pragma once

#include "tuner/common/findings.h"
#include "tuner/release/check_rows.h"

// It borrows its texts. All but `path` may be NULL.
typedef struct {
    const char *path;   // of the exported file
    const char *kernel; // as for kernel_load, or a folder of kernels; NULL: the built-ins
    const char *compiler, *flags, *flags_path; // of the user's build
    bool strict;                               // warnings count as changes
    bool measure;                              // also verify and time the rows on this machine
    MeasureOptions measuring;
} CheckRequest;

typedef struct {
    char *kernels;     // the names of those that were checked, for messages
    Findings findings; // the file is stale if there is any change
    json_t *rows;      // from check_rows, each with its "kernel"; empty if none was measured
} CheckResult;

// A stale file is a result, not a failure. Free the result whether or not this succeeds.
bool check_exported_file(const CheckRequest *request, CheckResult *result, Error *error);
void check_result_free(CheckResult *result);
