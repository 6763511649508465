// The supervisor's side of a runner: starts it, holds it to its deadlines and its memory limit, and
// turns its death into a result. Nothing here blocks but runner_handle_finish.
#pragma once

#include <sys/types.h>

#include "core/campaign/job.h"
#include "core/plan/recipe.h"
#include "workers/common/channel.h"
#include "workers/common/runner_messages.h"

typedef enum {
    RUNNER_ABSENT,
    RUNNER_STARTING, // it has not yet proved the device healthy
    RUNNER_IDLE,
    RUNNER_BUSY,
} RunnerState;

// The caller sets the first five, which are borrowed, and zeroes the rest.
typedef struct {
    const Project *project;
    const char *folder;
    JobSettings settings;
    size_t memory;
    // The bytes of the processes that a kernel has orphaned, which count towards `memory`.
    size_t (*stray_memory)(const void *supervisor);
    const void *supervisor;
    const char *const *wrapper; // a command to run the runner under, or NULL

    RunnerState state;
    pid_t process;
    Channel channel;
    double deadline, limit, memory_checked;
    size_t candidate_count;
    bool is_timed;                     // the job's trials must have times
    ptrdiff_t candidate;               // the one that is running, or -1 during set-up
    ProgramKind program;               // what is running during set-up
    RunnerMessage passed;              // the latest RUNNER_SAYS_PASSED of this job, or zeroed
    size_t jobs_taken, searches_taken; // by this process
    bool may_wait;                     // for the lock once more, after its preloading
    int kills;                         // from outside, since the last answer

    double started_at, start_seconds; // of this process, until it was ready
    double submitted_at;              // the latest job
    double set_up_at, set_up_seconds; // that job's latest set-up, and those before it
} RunnerHandle;

typedef enum {
    RUNNER_NO_NEWS,
    RUNNER_ANSWERED,  // `trials` is set, and the caller takes it
    RUNNER_KILLED,    // from outside, which says nothing of the job that it had
    RUNNER_FAULT,     // the inputs or the reference failed, so no job can succeed
    RUNNER_UNHEALTHY, // a new runner could not use the device
} RunnerNews;

bool runner_handle_start(RunnerHandle *handle, Error *error);
void runner_handle_submit(RunnerHandle *handle, const Job *job, Rivals rivals); // when idle
RunnerNews runner_handle_poll(RunnerHandle *handle, TrialList *trials, Error *error);
void runner_handle_kill(RunnerHandle *handle);
// Lets the runner end by itself. Returns what it printed, which the caller frees.
char *runner_handle_finish(RunnerHandle *handle, bool *exited_cleanly);
