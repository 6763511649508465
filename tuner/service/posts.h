// What `worker` finds to do on this machine: a post for each device, replay worker or compile-only
// worker that its options ask for.
#pragma once

#include "tuner/arguments.h"
#include "workers/crew.h"

// `common` has all that the posts share. Adds the name of each to `names`.
bool posts_add_all(const Arguments *arguments, WorkerSetup common, Crew *crew, json_t *names,
                   Error *error);
