// A pool of workers as a Slurm array job, driven through sbatch, squeue and scancel.
#pragma once

#include <stdint.h>

#include "core/base/json.h"

// Borrowed. NULL and 0 leave the choice to Slurm. No text may hold a line break.
typedef struct {
    const char *name;
    int64_t count, cpus;
    const char *partition, *gres, *log;
    double seconds;       // the time limit of one run of a task
    double warning;       // how long before that limit a worker starts to drain
    const json_t *extra;  // more arguments for sbatch
    const json_t *worker; // the worker's command line, word by word
    bool names_workers;   // each after its task
} SlurmPool;

void slurm_write_script(const SlurmPool *pool, Text *script);
bool slurm_submit(const Text *script, int64_t *job, Error *error);
// Cancels this user's tasks of the pool with that name, running or waiting, and counts them.
bool slurm_stop(const char *name, size_t *count, Error *error);
