// The long-lived Python children of a pool. Importing PyTorch and Triton takes longer than
// compiling most kernels, so each child compiles recipe after recipe, until one crashes it or takes
// too long. An answer raises SIGCHLD in the pool's process, as the end of any other compiler does.
#pragma once

#include <sys/types.h>

#include "core/json.h"

typedef struct Residents Residents;

// Borrows the two folders: the pool's, and that of the sources.
Residents *residents_open(const char *folder, const char *sources, Error *error);
void residents_close(Residents *residents); // harmless on NULL

// Hands the recipe to an idle child, or else to a new one. Returns the child's id, or -1.
pid_t residents_submit(Residents *residents, json_t *recipe, Error *error);
// Whether that child has answered or ended. If so, `status` is as from a compiler that had exited.
bool residents_collect(Residents *residents, pid_t child, int *status, Text *log, Text *binary,
                       json_t **dependencies);
void residents_kill(Residents *residents, pid_t child);
// Appends the id of each child, busy or idle.
void residents_list(const Residents *residents, pid_t **children, size_t *count);
