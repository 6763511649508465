// A job with the builds that it waits for.
#pragma once

#include "core/campaign/job.h"
#include "core/trial/trial_list.h"
#include "workers/compile/pool.h"

typedef struct {
    const Build *build;
    ProgramKind kind;
    size_t candidate; // for a kernel: which of the job's configurations
    bool for_own_shape;
    bool is_optional; // it is for a ragged shape, whose failure is not the trial's
} Need;

typedef struct {
    Job job;
    Need *needs;
    size_t need_count;
    json_t *plans; // of the first configuration, on the job's shape and its check shapes
    char *refusal; // why `refused` has no plan, or NULL
    size_t refused;
    const char *checked_against; // as from spec_checked_against
    struct Election *election;   // if it is a ballot
    json_t *checks;              // the check shapes that it runs on, if it is a check
    TrialList doubted; // if it is to be run again in a new runner: the trials that gave cause
    double opened_at;
    size_t check_shapes, check_builds; // as in a JobCost
} Task;

// Takes the job, and requests its builds. Fails if the reference or the fill has no plan. Close the
// task either way.
bool task_open(Task *task, Job job, const Project *project, Pool *pool, Error *error);
void task_close(Task *task, Pool *pool);

bool task_is_built(const Task *task);

// The rest are for a task that is built.

// Fails if the reference or the fill did not compile.
bool task_check_shared_builds(const Task *task, Error *error);
// The trials of a task whose kernel has no plan or no binary, or else an empty list.
TrialList task_early_failure(const Task *task);
// Equal for configurations whose binary and launches are the same on this shape and its checks.
Digest task_program(const Task *task);
// Adds what the compiler reported to a candidate's trial.
void task_annotate(const Task *task, size_t candidate, Trial *trial);
