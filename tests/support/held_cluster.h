// Left alone, each command would start and stop the home's PostgreSQL, and each new home would run
// initdb. The harness spares tests both. It counts as a user of the cluster, which so stays up, and
// has new clusters copied from the template that tests/run.sh offers.
#pragma once

// For a test of how clusters are found, made, stopped or upgraded: until it ends, the harness does
// neither. Call it first.
void need_untouched_clusters(void);

// For the harness.

void held_cluster_open(void);
void hold_cluster(void);            // of the current home, if it has one yet
void held_cluster_after_test(void); // stops all but that of the program's own home
void held_cluster_close(void);
