// Does jobs for one kernel on one device: compiles ahead in a pool, and feeds one runner. It never
// touches the device itself, so no candidate can bring it down. Nothing here blocks: wait until
// supervisor_descriptor is readable, a child ends or SUPERVISOR_TICK_MS pass, then advance.
#pragma once

#include "core/campaign/job.h"
#include "core/trial/trial_list.h"
#include "workers/compile/pool.h"

enum { SUPERVISOR_TICK_MS = 50 };

typedef struct Supervisor Supervisor;

typedef struct {
    int jobs;      // compilers at once
    size_t memory; // bytes of host memory that one compiler or the runner may use
    SharedSlots slots;
} SupervisorLimits;

// Takes `trials`, which is empty for a job that was recalled.
typedef void SupervisorReport(void *context, int64_t job, TrialList trials);

typedef enum {
    SUPERVISOR_WORKING,
    SUPERVISOR_FAULT,   // no job can succeed: the reference is broken, or the machine
    SUPERVISOR_RETIRED, // the device failed its probe
} SupervisorState;

// The limits that suit this machine when `sharers` supervisors run on it.
SupervisorLimits supervisor_usual_limits(int sharers);
// The same, but for what was `asked` of them all together; zero there is not asking.
SupervisorLimits supervisor_limits(SupervisorLimits asked, int sharers);

// Borrows the package. From now on this process adopts, and kills, what its children leave behind.
Supervisor *supervisor_open(const Package *package, const Device *device, JobSettings settings,
                            SupervisorLimits limits, SupervisorReport *report, void *context,
                            Error *error);
void supervisor_close(Supervisor *supervisor);

bool supervisor_submit(Supervisor *supervisor, Job job, Error *error); // takes the job
// Gives back the jobs that have not reached the device. A narrower scope than RECALL_ALL means that
// time is short, so a job in it that is running is given up too, unless it ends soon.
void supervisor_recall(Supervisor *supervisor, RecallScope scope);
// Gives back the running job too, unless it ends within that many seconds.
void supervisor_hurry(Supervisor *supervisor, double seconds);
SupervisorState supervisor_advance(Supervisor *supervisor, Error *error);
bool supervisor_is_busy(const Supervisor *supervisor);
Pool *supervisor_pool(const Supervisor *supervisor);     // NULL for a recording
int supervisor_descriptor(const Supervisor *supervisor); // may be -1

// Later jobs run in a new runner under this command, which is borrowed, and are not timed.
void supervisor_wrap_runner(Supervisor *supervisor, const char *const *wrapper);
// Ends the runner gently and returns what it and its wrapper printed. The caller frees it.
char *supervisor_finish_runner(Supervisor *supervisor, bool *exited_cleanly);
