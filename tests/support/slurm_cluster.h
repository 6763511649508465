// A real Slurm cluster of one node, which lasts until the test ends.
#pragma once

#include "tests/support/harness.h"

// Moves this process into new network and host name namespaces, so start all else afterwards. The
// node has two cores, and a job in the partition "urgent" pre-empts those in "usual". Skips the
// test where Slurm is absent or namespaces are refused.
void slurm_cluster_start(void);
// Runs the command until it prints just that.
void slurm_wait_for_output(const char *const *command, const char *wanted);
// The same for squeue, with one line for each task in this format.
void slurm_wait_for_queue(const char *columns, const char *lines);
