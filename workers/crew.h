// The worker processes of this machine, one for each post. Whatever one of them leaves behind when
// it dies is killed.
#pragma once

#include <sys/types.h>

#include "workers/worker.h"

// A zeroed Crew has no posts, and its workers inherit the environment.
typedef struct {
    const char *const *environment; // borrowed
    char **arguments;
    pid_t *processes; // 0 for a post that is empty
    size_t count;
} Crew;

void crew_add_post(Crew *crew, const WorkerSetup *setup);
bool crew_start(Crew *crew, size_t post, Error *error);
// If the post's worker has just ended, returns the id that it had, and otherwise 0.
pid_t crew_reap(Crew *crew, size_t post, int *status);
void crew_signal(const Crew *crew, int signal_number);
void crew_stop(Crew *crew); // at once, and frees it
