// Jobs on a device of this machine, one at a time, with no coordinator and no database.
#pragma once

#include "workers/supervisor/supervisor.h"

// It points into itself, so it cannot be moved once open.
typedef struct {
    Supervisor *supervisor;
    int signals;
    TrialList answer; // to the current job
} DirectJobs;

// Borrows the package. Close it whether or not this succeeds.
bool direct_jobs_open(DirectJobs *jobs, const Package *package, const Device *device,
                      JobSettings settings, Error *error);
void direct_jobs_close(DirectJobs *jobs);

// Waits for the job's result. Fails on a fault of the reference or the machine, and on a signal.
bool direct_jobs_run(DirectJobs *jobs, Stage stage, json_t *shape, json_t *configs,
                     TrialList *trials, Error *error);
// The same for one configuration.
bool direct_jobs_try(DirectJobs *jobs, Stage stage, json_t *shape, json_t *config, Trial *trial,
                     Error *error);
